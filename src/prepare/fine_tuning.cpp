#include "src/prepare/fine_tuning.hpp"

#include <algorithm>

#include "src/backend/predictor.hpp"

namespace nep {
namespace {

// Equal for the elements of one column of the periodic table.
int column_of(int element) {
  int period_start = 0;
  for (const int period_end : {2, 10, 18, 36, 54, 86, 118}) {
    if (element <= period_end) {
      const bool s_block = period_start > 0 && element - period_start <= 2;
      return s_block ? element - period_start : element - period_end;
    }
    period_start = period_end;
  }
  return 0;
}

// Least for the element itself, then for its column by radius, then for the rest by atomic number.
std::pair<bool, double> unlikeness(int element, int other) {
  if (column_of(element) != column_of(other)) {
    return {true, std::abs(other - element)};
  }
  return {false, element == other ? -1 : std::abs(zbl_radius(other) - zbl_radius(element))};
}

// Calls visit(frame, prediction) for each frame.
template <class Visit>
void predict_frames(const World& world, const Device& device, const Model& model,
                    std::span<const Frame> frames, const std::vector<std::string>& files,
                    Visit visit) {
  Predictor predictor(device.processor(), model, files, device.gpu_memory());
  world.agree([&] {
    for_each_part(
        frames.size(), predictor.part_atoms(), [&](std::size_t i) { return frames[i].atoms(); },
        [&](std::size_t first, std::size_t count) {
          const std::vector<Prediction> predictions =
              predictor.predict(frames.subspan(first, count), false);
          for (std::size_t i = 0; i < count; ++i) {
            visit(frames[first + i], predictions[i]);
          }
        });
  });
}

}  // namespace

Model adapt_model(const Model& parent, const std::vector<int>& elements) {
  Model model{parent.architecture.for_elements(elements), {}, parent.scaler, {}, parent.neighbours};
  model.network = Network(model.architecture.shape());
  std::vector<int> origin;
  origin.reserve(elements.size());
  for (const int element : elements) {
    origin.push_back(parent.architecture.type_of(std::ranges::min(
        parent.architecture.elements, {}, [&](int other) { return unlikeness(element, other); })));
  }
  const Shape& from = parent.network.shape;
  const Shape& to = model.network.shape;
  const auto copy = [&](int source, int count, int target) {
    std::copy_n(&parent.network.parameters[source], count, &model.network.parameters[target]);
  };
  for (int t = 0; t < to.types; ++t) {
    model.offsets.push_back(parent.offsets[origin[t]]);
    std::ranges::copy(parent.scaler, &model.network.scale[model.network.input(t, 0)]);
    copy(from.weights(origin[t]), to.network_size(), to.weights(t));
    for (int u = 0; u < to.types; ++u) {
      copy(from.radial_c(origin[t], origin[u]), to.radial.size(), to.radial_c(t, u));
      copy(from.angular_c(origin[t], origin[u]), to.angular.size(), to.angular_c(t, u));
    }
  }
  return model;
}

ParentErrors judge_parent(const World& world, const Device& device, const Model& model,
                          std::span<const Frame> frames, const std::vector<std::string>& files,
                          const ElementSet& parent_elements) {
  ParentErrors errors;
  predict_frames(
      world, device, model, frames, files, [&](const Frame& frame, const Prediction& prediction) {
        errors.energy_residuals.push_back(frame.energy - prediction.energy);
        if (frame.source == Source::replay || (frame.element_set() & ~parent_elements).any()) {
          return;
        }
        for (int i = 0; i < 3 * frame.atoms(); ++i) {
          errors.forces.add(frame.forces[i / 3][i % 3], prediction.forces[i / 3][i % 3]);
        }
      });
  errors.forces = world.sum_of(errors.forces);
  return errors;
}

void check_units(const ParentErrors& errors) {
  const double correlation = std::abs(errors.forces.cosine());
  const double factor = errors.forces.label_factor();
  // A model that is merely poor does not follow the labels so closely. Bohr for angstrom is 0.53.
  const bool mistaken = (correlation > 0.95 && (factor < 0.6 || factor > 1.7)) ||
                        (correlation > 0.6 && (factor < 0.1 || factor > 10));
  if (mistaken) {
    throw AgreedError(fmt::format(
        "the training forces are {:.3g} times those of the model to fine-tune, and follow them "
        "closely. That looks like a wrong {}: forces must be minus the gradient, in eV/A",
        factor, factor < 0 ? "sign" : "unit"));
  }
}

Errors errors_of(const World& world, const Device& device, const Model& model,
                 std::span<const Frame> frames, const std::vector<std::string>& files) {
  Errors errors;
  predict_frames(world, device, model, frames, files,
                 [&](const Frame& frame, const Prediction& p) { errors.add(frame, p); });
  return world.sum_of(errors);
}

}  // namespace nep
