// The rows of the .out files, in TorchNEP's layouts: predicted values, then reference values.
#pragma once

#include <string>

#include "src/data/targets.hpp"

namespace nep {

enum class DescriptorRows { none, frame, atom };

struct RowOptions {
  DescriptorRows descriptors = DescriptorRows::none;
  bool xyz = false;  // the frames again, with the predictions as their labels
};

// The frame as extended XYZ, with `keys` at the end of its header.
std::string unlabelled_xyz(const Frame& frame, std::string_view keys);

struct PredictionRows {
  // The texts are those of the targets, and then these two.
  static constexpr int descriptor = target::count, xyz = descriptor + 1, kinds = xyz + 1;
  std::array<std::string, kinds> text;

  void append(const Frame& frame, const Prediction& prediction, const RowOptions& options);
  void append(const PredictionRows& other);
};

}  // namespace nep
