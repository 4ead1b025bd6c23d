#include "src/model/model.hpp"

#include <algorithm>
#include <bit>

#include "src/base/random.hpp"

namespace nep {

Network::Network(const Shape& shape)
    : shape(shape),
      parameters(shape.parameters()),
      mean(input(shape.types, 0)),
      scale(mean.size()) {
  for (int t = 0; t < shape.types; ++t) {
    std::fill_n(&scale[input(t, 0)], shape.descriptors, 1.F);
  }
}

void Network::renormalize(int type, const float* new_mean, const float* new_scale) {
  float* const old_mean = &mean[input(type, 0)];
  float* const old_scale = &scale[input(type, 0)];
  for (int h = 0; h < shape.neurons; ++h) {
    double bias = parameters[shape.bias(type) + h];
    for (int d = 0; d < shape.descriptors; ++d) {
      const double dz_dq = double(weight(type, d, h)) * old_scale[d];
      bias += dz_dq * (double(new_mean[d]) - old_mean[d]);
      if (new_scale[d] != old_scale[d]) {
        weight(type, d, h) = float(dz_dq / new_scale[d]);
      }
    }
    parameters[shape.bias(type) + h] = float(bias);
  }
  std::copy_n(new_mean, shape.descriptors, old_mean);
  std::copy_n(new_scale, shape.descriptors, old_scale);
}

std::uint64_t checksum(const Model& model) {
  Random hash{};
  for (const std::vector<float>* values : {&model.network.parameters, &model.scaler}) {
    for (const float value : *values) {
      hash.absorb(std::bit_cast<std::uint32_t>(value));
    }
  }
  for (const double offset : model.offsets) {
    hash.absorb(std::bit_cast<std::uint64_t>(offset));
  }
  return hash.next();
}

}  // namespace nep
