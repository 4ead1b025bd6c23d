#pragma once

#include <span>

#include "kernels/math/bins.hpp"
#include "src/data/frame.hpp"

namespace nep {

// A frame's atoms sorted by type and then into bins, in memory that does not grow with the cutoff.
// Its cell has the same pairs as the frame's: an open direction becomes a periodic one with a gap
// of more than the cutoff, and wide gaps are narrowed to that.
struct BinGrid {
  std::array<BinAxis, 3> axes{};
  std::vector<int> first;  // [local type][bin] and one more, in `atoms`
  std::vector<BinnedAtom> atoms;
  std::vector<int> place;  // of each atom in `atoms`
};

// Atom i of the grid is the frame's atom input_index[i]. `local_type` ascends.
BinGrid make_bin_grid(const Frame& frame, std::span<const int> input_index,
                      std::span<const std::uint8_t> local_type, double cutoff, const Place& place);

}  // namespace nep
