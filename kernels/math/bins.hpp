// A periodic cell cut into bins, in which a GPU finds each atom's neighbours.
#pragma once

#include "kernels/math/portable.hpp"

namespace nep {

struct alignas(16) BinnedAtom {
  Vec3<double> position;  // inside the cell, angstrom
  int atom;
  int local_type;
};

struct BinAxis {
  Vec3<double> edge;
  Vec3<double> per_angstrom;  // its product with a position is that position's coordinate in bins
  double reach;               // the cutoff, in bins
  int bins;
  // Fewer than `bins` where the cell is mostly empty. Bins then share their storage, which only
  // adds far candidates.
  int stored_bins;

  // Extends the storage index of the earlier axes by this axis's bin, from 0 to bins - 1.
  NEP_HD int index_with(int index, int bin) const {
    return index * stored_bins + bin % stored_bins;
  }
};

}  // namespace nep
