#pragma once

#include "src/data/frame.hpp"

namespace nep {

inline constexpr int max_neighbours = 10'000;   // of one atom
inline constexpr int max_cell_images = 20'000;  // within the cutoff of a thin cell

// A frame's atoms, moved into the cell, followed by the periodic images that lie within the
// cutoff of it. Of two opposite shifts only one is listed, so that each pair is found once.
struct Points {
  std::vector<Vector> position;
  std::vector<int> atom;
};

Points atoms_and_images(const Frame& frame, const std::array<bool, 3>& periodic, double cutoff,
                        const Place& place);

}  // namespace nep
