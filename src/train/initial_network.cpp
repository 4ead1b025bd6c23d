#include "src/train/initial_network.hpp"

#include <algorithm>
#include <cmath>

#include "src/base/random.hpp"
#include "src/base/tune.hpp"

namespace nep {
namespace {

// Sums over the training atoms of all ranks.
struct InputStatistics {
  std::vector<double> atoms;          // [type]
  std::vector<double> sums, squares;  // [type][descriptor]
  std::vector<double> low, high;
};

InputStatistics measure_inputs(const World& world, FrameStore& store, FrameSpan training,
                               const Architecture& architecture) {
  const std::size_t width = architecture.shape().descriptors;
  const std::size_t size = architecture.types() * width;
  InputStatistics statistics{std::vector<double>(architecture.types()), std::vector<double>(size),
                             std::vector<double>(size), std::vector<double>(width, 1e300),
                             std::vector<double>(width, -1e300)};
  store.for_each_inputs(training, [&](const Frame& frame, const std::vector<float>& inputs) {
    std::vector<int> types;
    for (const int element : frame.elements) {
      types.push_back(architecture.type_of(element));
    }
    std::ranges::sort(types);
    for (std::size_t atom = 0; atom < types.size(); ++atom) {
      statistics.atoms[types[atom]] += 1;
      for (std::size_t d = 0; d < width; ++d) {
        const double value = inputs[atom * width + d];
        statistics.sums[types[atom] * width + d] += value;
        statistics.squares[types[atom] * width + d] += value * value;
        statistics.low[d] = std::min(statistics.low[d], value);
        statistics.high[d] = std::max(statistics.high[d], value);
      }
    }
  });
  for (auto* sums : {&statistics.atoms, &statistics.sums, &statistics.squares}) {
    world.reduce(World::Reduce::sum, *sums);
  }
  world.reduce(World::Reduce::min, statistics.low);
  world.reduce(World::Reduce::max, statistics.high);
  return statistics;
}

std::vector<float> scaler_of(const InputStatistics& statistics, int width) {
  std::vector<float> scaler;
  for (int d = 0; d < width; ++d) {
    double atoms = 0, squares = 0, within = 0, sum = 0;
    for (std::size_t t = 0; t < statistics.atoms.size(); ++t) {
      if (statistics.atoms[t] == 0) continue;
      const double s = statistics.sums[t * width + d];
      atoms += statistics.atoms[t];
      sum += s;
      squares += statistics.squares[t * width + d];
      within += statistics.squares[t * width + d] - s * s / statistics.atoms[t];
    }
    const int mode = tune("norm", 0);
    double spread = mode == 0   ? statistics.high[d] - statistics.low[d]
                    : mode == 1 ? std::sqrt(within / atoms)
                    : mode == 2 ? std::sqrt(squares / atoms - sum * sum / atoms / atoms)
                                : std::sqrt(squares / atoms);
    scaler.push_back(float(tune("gain", 1) / std::max(spread, 1e-6)));
  }
  return scaler;
}

}  // namespace

Network random_network(const Shape& shape, std::uint64_t seed) {
  const double own_share = 1 - tune("tie", 0.9);  // c starts nearly alike for all neighbour types
  Network network(shape);
  Random random{seed};
  const auto draw = [&](double size) { return random.uniform(-size, size); };
  const double w0 = tune("w0", 1), w1 = tune("w1", 3), c0 = tune("c0", 1), kfall = tune("kfall", 0),
               diag = tune("diag", 0);
  const int same = tune("same", 0);
  for (int t = 0; t < shape.types; ++t) {
    if (same >= 2) random = Random{seed};
    for (int h = 0; h < shape.neurons; ++h) {
      for (int d = 0; d <= shape.descriptors; ++d) {
        network.weight(t, d, h) = float(draw(w0 / std::sqrt(shape.descriptors)));
      }
      network.parameters[shape.output_weights(t) + h] = float(draw(w1 / std::sqrt(shape.neurons)));
    }
    if (same == 1) random = Random{seed, 5};
    for (const bool radial : {true, false}) {
      const Expansion& expansion = radial ? shape.radial : shape.angular;
      float* const c = &network.parameters[radial ? shape.radial_c(t, 0) : shape.angular_c(t, 0)];
      for (int k = 0; k < expansion.basis; ++k) {
        for (int n = 0; n < expansion.functions; ++n) {
          const double size = c0 * std::pow(1 + k, -kfall);
          const double shared = draw(size) + (k == n ? diag : 0);
          for (int u = 0; u < shape.types; ++u) {
            c[u * expansion.size() + k * expansion.width() + n] =
                float((1 - own_share) * shared + own_share * draw(size));
          }
        }
      }
    }
  }
  return network;
}

void normalize_inputs(const World& world, FrameStore& store, FrameSpan training, bool is_trained,
                      Model& model) {
  Network& network = model.network;
  const int width = network.shape.descriptors;
  Network plain(network.shape);
  plain.parameters = network.parameters;
  store.engine().set_network(plain);
  const InputStatistics statistics = measure_inputs(world, store, training, model.architecture);

  if (model.scaler.empty()) {
    model.scaler = scaler_of(statistics, width);
  }
  for (int t = 0; t < network.shape.types; ++t) {
    std::vector<float> mean(width);
    for (int d = 0; d < width; ++d) {
      mean[d] = float(statistics.sums[t * width + d] / std::max(1.0, statistics.atoms[t]));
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
