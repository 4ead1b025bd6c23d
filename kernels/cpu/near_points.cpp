#include "kernels/cpu/near_points.hpp"

#include <cstdint>
#include <cstring>

namespace nep::cpu::NEP_ISA {

int find_near(const PointColumns& points, int first, const Vec3<double>& centre, double cutoff,
              int* hits) {
  constexpr int width = PointColumns::overread + 1;
  constexpr int mask_bits = 64;
  using Doubles = double __attribute__((vector_size(width * sizeof(double))));
  using Bits = std::uint64_t __attribute__((vector_size(width * sizeof(double))));
  const auto load = [](const double* from) {
    Doubles values;
    std::memcpy(&values, from, sizeof values);
    return values;
  };

  const auto [x, y, z, end] = points;
  int found = 0;
  for (; first < end; first += mask_bits) {
    const int count = end - first < mask_bits ? end - first : mask_bits;
    Bits near{};
    Bits bit{1, 2, 4, 8};
    for (int p = first; p < first + count; p += width, bit <<= width) {
      const Vec3<Doubles> d{load(x + p) - centre.x, load(y + p) - centre.y, load(z + p) - centre.z};
      near |= Bits(d.x * d.x + d.y * d.y + d.z * d.z < cutoff * cutoff) & bit;
    }
    std::uint64_t mask = near[0] | near[1] | near[2] | near[3];
    for (mask &= ~std::uint64_t(0) >> (mask_bits - count); mask != 0; mask &= mask - 1) {
      hits[found++] = first + __builtin_ctzll(mask);
    }
  }
  return found;
}

}  // namespace nep::cpu::NEP_ISA
