// The rows of the .out files, in TorchNEP's layouts: predicted values, then reference values.
#pragma once

#include <string>

#include "src/data/frame.hpp"
#include "src/engine/prepared_frame.hpp"

namespace nep {

enum class DescriptorRows { none, frame, atom };

struct PredictionRows {
  std::string energy, force, virial, stress, descriptor;

  void append(const Frame& frame, const Prediction& prediction, DescriptorRows descriptors);
  void append(const PredictionRows& other);
};

}  // namespace nep
