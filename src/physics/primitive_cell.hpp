#pragma once

#include "src/data/frame.hpp"

namespace nep {

// Angstroms by which a crystal's copies of an atom may differ.
inline constexpr double tolerance_at_rest = 0.02, tolerance_when_warm = 0.3;

// The smallest cell that repeats to give this periodic frame, to within `tolerance` angstroms.
// Each atom is at the mean of its copies. It has no labels.
Frame primitive_cell(const Frame& frame, double tolerance);

}  // namespace nep
