#pragma once

#include <cstdint>
#include <vector>

#include "src/model/architecture.hpp"

namespace nep {

// What a back end needs of a model. ModelView gives the layouts.
struct Network {
  Shape shape{};
  std::vector<float> parameters, mean, scale;

  Network() = default;
  // Zero parameters, and inputs that are the plain descriptors.
  explicit Network(const Shape& shape);

  int input(int type, int descriptor) const { return type * shape.descriptor_width() + descriptor; }
  float& weight(int type, int descriptor, int neuron) {
    return parameters[shape.weights(type) + descriptor * shape.neuron_width() + neuron];
  }

  // Changes how one type's inputs are centred and scaled, and its weights to keep every output.
  void renormalize(int type, const float* new_mean, const float* new_scale);
};

struct NeighbourCounts {
  int radial = 0, angular = 0;
};

struct Model {
  Architecture architecture;
  Network network;
  std::vector<float> scaler;    // nep.txt's scale of each descriptor, which all types share
  std::vector<double> offsets;  // eV an atom, by type; too large for the network's floats
  NeighbourCounts neighbours;   // GPUMD sizes its lists from these
  int neurons_in_file = 0;      // of a model that was read, with any neuron for the offsets
};

// Of the parameters and offsets.
std::uint64_t checksum(const Model& model);

}  // namespace nep
