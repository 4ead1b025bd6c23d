// Eight floats in SIMD registers, as the compiler's vector type, and the moves between lanes.
// Everything in this folder lives in a namespace named for the instruction set, so that the
// linker never mixes the builds.
#pragma once

#include <cstring>

#include "kernels/shape.hpp"

#ifdef __clang__
#define NEP_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define NEP_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, PackIndex{__VA_ARGS__})
#endif

// A function of its own, with the formulas and lambdas that it calls inlined.
#ifndef NEP_KERNEL
#define NEP_KERNEL __attribute__((flatten, noinline))
#endif

namespace nep::cpu::NEP_ISA {

using Pack = float __attribute__((vector_size(lanes * sizeof(float))));
using PackIndex = int __attribute__((vector_size(lanes * sizeof(int))));
using Quad = float __attribute__((vector_size(4 * sizeof(float))));  // x, y, z and a spare

NEP_HD Pack* packs(float* aligned) { return reinterpret_cast<Pack*>(aligned); }
NEP_HD const Pack* packs(const float* aligned) { return reinterpret_cast<const Pack*>(aligned); }
NEP_HD Quad* quads(float* aligned) { return reinterpret_cast<Quad*>(aligned); }
NEP_HD const float* floats(const Pack* values) { return reinterpret_cast<const float*>(values); }

NEP_HD Pack load_unaligned(const float* from) {
  Pack pack;
  std::memcpy(&pack, from, sizeof pack);
  return pack;
}

NEP_HD void store_unaligned(Pack pack, float* to) { std::memcpy(to, &pack, sizeof pack); }

// For a pack that is used several times, which GCC would otherwise load for each use.
NEP_HD Pack in_register(Pack pack) {
#ifdef __AVX__
  asm("" : "+v"(pack));
#endif
  return pack;
}

NEP_HD void add_in_double(Pack pack, double* totals) {
  using Doubles = double __attribute__((vector_size(4 * sizeof(double))));
  static_for<0, 2>([&](int half) {
    const int i = 4 * half;
    Doubles sums;
    std::memcpy(&sums, totals + i, sizeof sums);
    sums += Doubles{pack[i], pack[i + 1], pack[i + 2], pack[i + 3]};
    std::memcpy(totals + i, &sums, sizeof sums);
  });
}

// A step reads each frame from main memory, in streams too short for the hardware to follow.
// The address may lie past the end of an array.
NEP_HD void prefetch(const void* start, std::size_t bytes) {
  constexpr std::size_t cache_line = 64;
  for (std::size_t offset = 0; offset < bytes; offset += cache_line) {
    __builtin_prefetch(static_cast<const char*>(start) + offset);
  }
}

NEP_HD int smaller(int a, int b) { return a < b ? a : b; }

// How many of `count` things fall in the pack with this number.
NEP_HD int lanes_used(int count, int pack) { return smaller(lanes, count - pack * lanes); }

NEP_HD Pack first_lanes(Pack pack, int count) {
  return PackIndex{0, 1, 2, 3, 4, 5, 6, 7} < count ? pack : Pack{};
}

NEP_HD float sum_of_lanes(Pack p) {
  return ((p[0] + p[4]) + (p[2] + p[6])) + ((p[1] + p[5]) + (p[3] + p[7]));
}

NEP_HD Pack zip_low(Pack a, Pack b) { return NEP_SHUFFLE(a, b, 0, 8, 1, 9, 4, 12, 5, 13); }
NEP_HD Pack zip_high(Pack a, Pack b) { return NEP_SHUFFLE(a, b, 2, 10, 3, 11, 6, 14, 7, 15); }
NEP_HD Pack twos_low(Pack a, Pack b) { return NEP_SHUFFLE(a, b, 0, 1, 8, 9, 4, 5, 12, 13); }
NEP_HD Pack twos_high(Pack a, Pack b) { return NEP_SHUFFLE(a, b, 2, 3, 10, 11, 6, 7, 14, 15); }
NEP_HD Pack halves_low(Pack a, Pack b) { return NEP_SHUFFLE(a, b, 0, 1, 2, 3, 8, 9, 10, 11); }
NEP_HD Pack halves_high(Pack a, Pack b) { return NEP_SHUFFLE(a, b, 4, 5, 6, 7, 12, 13, 14, 15); }

// Transposes the low and the high halves of four packs, each as a 4 x 4 matrix.
NEP_HD void transpose_halves(Pack a, Pack b, Pack c, Pack d, Pack* out) {
  out[0] = twos_low(zip_low(a, b), zip_low(c, d));
  out[1] = twos_high(zip_low(a, b), zip_low(c, d));
  out[2] = twos_low(zip_high(a, b), zip_high(c, d));
  out[3] = twos_high(zip_high(a, b), zip_high(c, d));
}

NEP_HD void transpose(const Pack* in, Pack* out) {
  Pack top[4];
  Pack bottom[4];
  transpose_halves(in[0], in[1], in[2], in[3], top);
  transpose_halves(in[4], in[5], in[6], in[7], bottom);
  static_for<0, 4>([&](int i) {
    out[i] = halves_low(top[i], bottom[i]);
    out[i + 4] = halves_high(top[i], bottom[i]);
  });
}

// Lane i is the sum of the lanes of rows[i].
NEP_HD Pack sums_of_rows(const Pack* rows) {
  const auto fold = [](const Pack* r) {
    const Pack ab = zip_low(r[0], r[1]) + zip_high(r[0], r[1]);
    const Pack cd = zip_low(r[2], r[3]) + zip_high(r[2], r[3]);
    return twos_low(ab, cd) + twos_high(ab, cd);
  };
  const Pack top = fold(rows);
  const Pack bottom = fold(rows + 4);
  return halves_low(top, bottom) + halves_high(top, bottom);
}

// Calls body(lane, that lane's vector).
template <class Body>
NEP_HD void for_each_vector(const Vec3<Pack>& v, Body body) {
  Pack both[4];
  transpose_halves(v.x, v.y, v.z, Pack{}, both);
  static_for<0, 4>([&](int i) {
    body(i, Quad{both[i][0], both[i][1], both[i][2], both[i][3]});
    body(i + 4, Quad{both[i][4], both[i][5], both[i][6], both[i][7]});
  });
}

// Lane i is vector(i).
template <class Source>
NEP_HD Vec3<Pack> gather_vectors(Source vector) {
  Pack both[4];
  static_for<0, 4>([&](int i) {
    const Quad low = vector(i);
    const Quad high = vector(i + 4);
    both[i] = Pack{low[0], low[1], low[2], low[3], high[0], high[1], high[2], high[3]};
  });
  Pack out[4];
  transpose_halves(both[0], both[1], both[2], both[3], out);
  return {out[0], out[1], out[2]};
}

}  // namespace nep::cpu::NEP_ISA
