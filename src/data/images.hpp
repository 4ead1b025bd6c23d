#pragma once

#include "src/data/frame.hpp"

namespace nep {

// A frame's atoms, moved into the cell, followed by the periodic images that lie within the
// cutoff of it. Of two opposite shifts only one is listed, so that each pair is found once.
struct Points {
  std::vector<Vector> position;
  std::vector<int> atom;
};

Points atoms_and_images(const Frame& frame, double cutoff, const Place& place);

// Whether the vacuum along each open edge is so wide that making it periodic would add no pair.
bool open_edges_are_clear(const Frame& frame, double cutoff);

}  // namespace nep
