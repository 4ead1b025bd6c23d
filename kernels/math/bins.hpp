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

// An axis has either several bins, or one bin with its images.
struct BinAxis {
  Vec3<float> edge;  // angstrom
  int bins;
  int side_bins;  // that the cutoff can reach on either side of an atom's own; 0 if there is one
                  // bin
  int images;     // of one atom that the cutoff can reach; 1 if there are several bins

  NEP_HD int bin_of(std::uint32_t fraction) const {
    return int(std::uint64_t(fraction) * unsigned(bins) >> 32U);
  }

  // For an offset of at most side_bins.
  NEP_HD int bin_beside(int own_bin, int offset) const {
    const int bin = own_bin + offset;
    return bin < 0 ? bin + bins : bin < bins ? bin : bin - bins;
  }
  // In edges. The images lie evenly about the centre, so an even number of them is shifted by
  // halves, and origin() is then half an edge off too.
  NEP_HD float shift_of(int image) const { return 0.5F * float(2 * image + 1 - images); }
  NEP_HD std::uint32_t origin(std::uint32_t centre) const {
    return images % 2 == 0 ? centre + 0x80000000U : centre;
  }
};

// From an origin to an atom's image, in edges.
NEP_HD float edges_between(std::uint32_t origin, std::uint32_t fraction, float shift) {
  return float(std::int32_t(fraction - origin)) * 0x1p-32F + shift;
}

}  // namespace nep
