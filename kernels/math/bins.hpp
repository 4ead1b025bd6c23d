// A periodic cell cut into bins, in which a GPU finds each atom's neighbours.
#pragma once

#include <cstdint>

#include "kernels/math/portable.hpp"

namespace nep {

// Positions are fractions of the cell's edges, times 2^32. So the difference of two is exact, and
// wraps around to the nearest image.
struct alignas(16) BinnedAtom {
  std::uint32_t fraction[3];
  int atom;
};

// An axis has either several bins, each as wide as the cutoff, or one bin with its images.
struct BinAxis {
  Vec3<float> edge;  // angstrom
  int bins;
  int images;  // of one atom that the cutoff can reach

  NEP_HD int bin_of(std::uint32_t fraction) const {
    return int(std::uint64_t(fraction) * unsigned(bins) >> 32U);
  }

  // A search visits an atom's bin and the two beside it, or all images.
  NEP_HD int steps() const { return bins > 1 ? 3 : images; }
  NEP_HD int bin_at(int step, int own_bin) const {
    const int bin = own_bin + step - 1;
    return bins == 1 || bin == bins ? 0 : bin < 0 ? bins - 1 : bin;
  }
  // In edges. The images lie evenly about the centre, so an even number of them is shifted by
  // halves, and origin() is then half an edge off too.
  NEP_HD float shift_at(int step) const {
    return bins > 1 ? 0 : 0.5F * float(2 * step + 1 - images);
  }
  NEP_HD std::uint32_t origin(std::uint32_t centre) const {
    return images % 2 == 0 ? centre + 0x80000000U : centre;
  }
};

// From an origin to an atom's image, in edges.
NEP_HD float edges_between(std::uint32_t origin, std::uint32_t fraction, float shift) {
  return float(std::int32_t(fraction - origin)) * 0x1p-32F + shift;
}

}  // namespace nep
