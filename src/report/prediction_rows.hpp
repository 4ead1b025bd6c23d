// The rows of the .out files, in TorchNEP's layouts: predicted values, then reference values.
#pragma once

#include <string>

#include "src/data/frame.hpp"
#include "src/engine/prepared_frame.hpp"

namespace nep {

enum class DescriptorRows { none, frame, atom };

struct RowOptions {
  DescriptorRows descriptors = DescriptorRows::none;
  bool xyz = false;  // the frames again, with the predictions as their labels
};

struct PredictionRows {
  enum Kind { energy, force, virial, stress, descriptor, xyz, kinds };
  std::array<std::string, kinds> text;

  void append(const Frame& frame, const Prediction& prediction, const RowOptions& options);
  void append(const PredictionRows& other);
};

}  // namespace nep
