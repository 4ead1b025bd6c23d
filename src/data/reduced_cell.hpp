#pragma once

#include <Eigen/Core>

#include "src/data/frame.hpp"

namespace nep {

inline constexpr int max_cell_images = 20'000;  // within the cutoff of a thin cell

// A frame's lattice on the shortest edges, so that a skewed cell needs no more images than a plain
// one. Everything is 0 along an open direction.
struct ReducedCell {
  Eigen::Matrix3d edges;  // as columns
  Eigen::Matrix3d to_fractions;
  Eigen::Array3d reach;  // the cutoff, in fractions of the edges

  // Refuses a cell that is too thin or too small for its atoms.
  ReducedCell(const FrameHeader& frame, int atoms, double cutoff, const Place& place);

  // Moves a position into the cell, and returns its fractions.
  Eigen::Array3d wrap(Vector& position) const;
};

}  // namespace nep
