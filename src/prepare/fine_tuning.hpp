#pragma once

#include "src/analysis/errors.hpp"
#include "src/base/elements.hpp"
#include "src/parallel/device.hpp"

namespace nep {

// The parent for other elements. A new one starts as a copy of the one that is most like it.
Model adapt_model(const Model& parent, const std::vector<int>& elements);

// How the model to fine-tune does on the new frames, before any change.
struct ParentErrors {
  std::vector<double> energy_residuals;  // label minus prediction, for each of this rank's frames
  ErrorSum forces;                       // of the frames that have only the parent's elements
};

ParentErrors judge_parent(const World& world, const Device& device, const Model& model,
                          std::span<const Frame> frames, const std::vector<std::string>& files,
                          const ElementSet& parent_elements);

// Stops if the labels look like the predictions in another unit, or with the other sign.
void check_units(const ParentErrors& errors);

// Over the frames of all ranks.
Errors errors_of(const World& world, const Device& device, const Model& model,
                 std::span<const Frame> frames, const std::vector<std::string>& files);

}  // namespace nep
