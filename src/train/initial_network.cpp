#include "src/train/initial_network.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "src/base/random.hpp"

namespace nep {
namespace {

// Over the training atoms of all ranks, as [type][descriptor].
struct InputStatistics {
  std::vector<double> atoms, sums, low, high;
};

InputStatistics measure_inputs(const World& world, FrameStore& store, std::span<const int> training,
                               const Architecture& architecture) {
  const std::size_t width = architecture.shape().descriptors;
  const auto filled = [&](double value) {
    return std::vector(architecture.types() * width, value);
  };
  InputStatistics statistics{filled(0), filled(0), filled(DBL_MAX), filled(-DBL_MAX)};
  store.for_each_inputs(training, [&](const Frame& frame, const std::vector<float>& inputs) {
    std::vector<int> types;
    for (const int element : frame.elements) {
      types.push_back(architecture.type_of(element));
    }
    std::ranges::sort(types);
    for (std::size_t atom = 0; atom < types.size(); ++atom) {
      for (std::size_t d = 0, i = types[atom] * width; d < width; ++d, ++i) {
        const double value = inputs[atom * width + d];
        statistics.atoms[i] += 1;
        statistics.sums[i] += value;
        statistics.low[i] = std::min(statistics.low[i], value);
        statistics.high[i] = std::max(statistics.high[i], value);
      }
    }
  });
  world.reduce(World::Reduce::sum, statistics.atoms);
  world.reduce(World::Reduce::sum, statistics.sums);
  world.reduce(World::Reduce::min, statistics.low);
  world.reduce(World::Reduce::max, statistics.high);
  return statistics;
}

// One over the widest range that any type's atoms span. The standard deviation trains faster on
// narrow data, but lets a few compressed frames saturate the neurons.
std::vector<float> scaler_of(const InputStatistics& statistics, const Shape& shape) {
  const std::size_t width = shape.descriptors;
  std::vector<double> ranges(width);
  std::vector<double> sizes(width);
  for (std::size_t i = 0; i < statistics.atoms.size(); ++i) {
    ranges[i % width] = std::max(ranges[i % width], statistics.high[i] - statistics.low[i]);
    sizes[i % width] = std::max({sizes[i % width], statistics.high[i], -statistics.low[i]});
  }
  const auto largest = [&](const std::vector<double>& values, bool radial) {
    const std::span all(values);
    return std::ranges::max(radial ? all.first(shape.radial.functions)
                                   : all.subspan(shape.radial.functions));
  };
  // Where all atoms are nearly alike, as in one perfect crystal, a step in c moves the descriptors
  // by many times their range. They are then scaled by their size instead.
  const bool all_alike = largest(ranges, true) < 0.1 * largest(sizes, true);
  std::vector<float> scaler;
  for (std::size_t d = 0; d < width; ++d) {
    // Symmetry can make a descriptor constant or zero; its rounding errors must not be magnified.
    const double least = all_alike
                             ? std::max(0.01, 0.5 * largest(sizes, int(d) < shape.radial.functions))
                             : std::max(1e-4, 0.02 * sizes[d]);
    scaler.push_back(float(1 / std::max(ranges[d], least)));
  }
  return scaler;
}

}  // namespace

Network random_network(const Shape& shape, std::uint64_t seed, bool types_alike) {
  constexpr double c_size = 0.6;
  constexpr double own_share = 0.1;  // c starts nearly alike for all neighbour types
  Network network(shape);
  for (int t = 0; t < shape.types; ++t) {
    Random random{seed, std::uint64_t(types_alike ? 0 : t)};
    const auto draw = [&](double size) { return random.uniform(-size, size); };
    for (int h = 0; h < shape.neurons; ++h) {
      for (int d = 0; d <= shape.descriptors; ++d) {
        network.weight(t, d, h) = float(draw(1 / std::sqrt(shape.descriptors)));
      }
      network.parameters[shape.output_weights(t) + h] = float(draw(2 / std::sqrt(shape.neurons)));
    }
    for (const bool radial : {true, false}) {
      const Expansion& expansion = radial ? shape.radial : shape.angular;
      float* const c = &network.parameters[radial ? shape.radial_c(t, 0) : shape.angular_c(t, 0)];
      for (int k = 0; k < expansion.basis; ++k) {
        for (int n = 0; n < expansion.functions; ++n) {
          const double shared = draw(c_size);
          for (int u = 0; u < shape.types; ++u) {
            c[u * expansion.size() + k * expansion.width() + n] =
                float((1 - own_share) * shared + own_share * draw(c_size));
          }
        }
      }
    }
  }
  return network;
}

void normalize_inputs(const World& world, FrameStore& store, std::span<const int> training,
                      bool is_trained, Model& model) {
  Network& network = model.network;
  const int width = network.shape.descriptors;
  Network plain(network.shape);
  plain.parameters = network.parameters;
  store.evaluator().set_network(plain);
  const InputStatistics statistics = measure_inputs(world, store, training, model.architecture);

  if (model.scaler.empty()) {
    model.scaler = scaler_of(statistics, network.shape);
  }
  for (int t = 0; t < network.shape.types; ++t) {
    std::vector<float> mean(width);
    for (int d = 0; d < width; ++d) {
      double sum = 0;
      double atoms = 0;
      for (int other = 0; other < network.shape.types;
           ++other) {  // all stand in for a missing type
        const bool counts = other == t || statistics.atoms[t * width] == 0;
        sum += counts ? statistics.sums[other * width + d] : 0;
        atoms += counts ? statistics.atoms[other * width + d] : 0;
      }
      mean[d] = float(sum / atoms);
    }
    if (is_trained) {
      network.renormalize(t, mean.data(), model.scaler.data());
    } else {
      std::ranges::copy(mean, &network.mean[network.input(t, 0)]);
      std::ranges::copy(model.scaler, &network.scale[network.input(t, 0)]);
    }
  }
}

void share_coefficients(const std::vector<bool>& is_unseen, Network& network) {
  const Shape& shape = network.shape;
  for (int t = 0; t < shape.types; ++t) {
    const auto unseen = is_unseen.begin() + std::ptrdiff_t(t) * shape.types;
    const auto seen = double(std::count(unseen, unseen + shape.types, false));
    for (const bool radial : {true, false}) {
      const int size = (radial ? shape.radial : shape.angular).size();
      float* const c = &network.parameters[radial ? shape.radial_c(t, 0) : shape.angular_c(t, 0)];
      for (int i = 0; i < size && seen > 0 && seen < shape.types; ++i) {
        double sum = 0;
        for (int u = 0; u < shape.types; ++u) {
          sum += unseen[u] ? 0 : c[u * size + i];
        }
        for (int u = 0; u < shape.types; ++u) {
          c[u * size + i] = unseen[u] ? float(sum / seen) : c[u * size + i];
        }
      }
    }
  }
}

}  // namespace nep
