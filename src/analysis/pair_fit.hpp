#pragma once

#include <span>

#include "src/data/frame.hpp"

namespace nep {

// Fits a pair potential to the forces alone, and returns its energies and virials for the same
// frames. Empty if such a potential does not describe these forces, or they are too few to tell.
// The frames all have the same elements. `file` is for messages.
std::vector<Prediction> predict_from_forces(std::span<const Frame> frames, std::string_view file);

}  // namespace nep
