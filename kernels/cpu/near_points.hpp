// The inner loop of the neighbour search. Like step.cpp, it is compiled for each instruction set.
#pragma once

#include "kernels/math/portable.hpp"

namespace nep::cpu {

// Each array can be read for `overread` numbers past `count`.
struct PointColumns {
  static constexpr int overread = 3;
  const double *x, *y, *z;
  int count;
};

// Lists the points from `first` on that are closer than `cutoff` to `centre`. Returns how many.
using FindNear = int(const PointColumns& points, int first, const Vec3<double>& centre,
                     double cutoff, int* hits);

namespace baseline {
FindNear find_near;
}
namespace avx2 {
FindNear find_near;
}
namespace avx512 {
FindNear find_near;
}

}  // namespace nep::cpu
