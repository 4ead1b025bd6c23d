// The small matrix products that take most of a step. Their sizes are too small, and change too
// often, for a BLAS call to pay.
#pragma once

#include "kernels/cpu/pack.hpp"
#include "kernels/math/eigenbasis.hpp"

namespace nep::cpu::NEP_ISA {

// Rows of whole packs, `step` floats apart.
struct Rows {
  float* data;
  int step;

  NEP_HD float* operator[](std::ptrdiff_t row) const { return data + row * step; }
  NEP_HD Strided by_rows() const { return {data, step, 1}; }
  NEP_HD Strided by_columns() const { return {data, 1, step}; }
};

struct ConstRows {
  const float* data;
  int step;
};

struct ProductSize {
  int rows, inner, packs;
};

enum class Write { replace, add };

template <int Height, int Width>
NEP_KERNEL void multiply_tile(const Strided& a, const ConstRows& b, const Rows& c, int inner,
                              Write write) {
  Pack sum[Height][Width] = {};
  const float* left = a.data;
  const float* right = b.data;
  const std::ptrdiff_t row_step = a.row_step;
  for (int k = 0; k < inner; ++k, left += a.inner_step, right += b.step) {
    static_for<0, Height>([&](int i) {
      static_for<0, Width>([&](int j) { sum[i][j] += left[i * row_step] * packs(right)[j]; });
    });
  }
  const Rows out = c;
  if (write == Write::add) {
    static_for<0, Height>(
        [&](int i) { static_for<0, Width>([&](int j) { sum[i][j] += packs(out[i])[j]; }); });
  }
  static_for<0, Height>(
      [&](int i) { static_for<0, Width>([&](int j) { packs(out[i])[j] = sum[i][j]; }); });
}

template <int Height, int Width>
inline void multiply_strip(Strided a, const ConstRows& b, Rows c, const ProductSize& size,
                           Write write) {
  int left = size.rows;
  for (; left >= Height; left -= Height) {
    multiply_tile<Height, Width>(a, b, c, size.inner, write);
    a.data += Height * a.row_step;
    c.data = c[Height];
  }
  with_constant<1, Height - 1>(
      left, [&](auto height) { multiply_tile<height, Width>(a, b, c, size.inner, write); });
}

// c = a b, or c += a b. Tiles hold up to twelve sums, which fits sixteen registers.
inline void multiply(const Strided& a, ConstRows b, Rows c, const ProductSize& size,
                     Write write = Write::replace) {
  for (int left = size.packs; left > 0;) {
    const int width = left == 4 ? 2 : smaller(left, 3);
    if (width == 3) {
      multiply_strip<4, 3>(a, b, c, size, write);
    } else if (width == 2) {
      multiply_strip<6, 2>(a, b, c, size, write);
    } else {
      multiply_strip<8, 1>(a, b, c, size, write);
    }
    b.data += width * lanes;
    c.data += width * lanes;
    left -= width;
  }
}

// out = in^T, for `in` of rows x columns. The padding of out's rows becomes 0.
NEP_KERNEL inline void transpose(const ConstRows& in, int rows, int columns, const Rows& out) {
  for (int i = 0; i < rows; i += lanes) {
    for (int j = 0; j < columns; j += lanes) {
      Pack tile[lanes];
      Pack turned[lanes];
      static_for<0, lanes>([&](int r) {
        tile[r] = i + r < rows ? *packs(in.data + (i + r) * in.step + j) : Pack{};
      });
      transpose(tile, turned);
      static_for<0, lanes>([&](int r) {
        if (j + r < columns) {
          *packs(out[j + r] + i) = turned[r];
        }
      });
    }
  }
}

// Calls body(first, count) for nearly equal parts of [0, Total), of at most twelve.
template <int Total, class Body>
NEP_HD void in_register_chunks(Body body) {
  constexpr int chunks = (Total + 11) / 12;
  static_for<0, chunks>([&](auto chunk) {
    constexpr int first = Total * decltype(chunk)::value / chunks;
    constexpr int end = Total * (decltype(chunk)::value + 1) / chunks;
    body(first, Constant<end - first>{});
  });
}

// out[m] += sum over j < count of table[m][lane j] * rows[j], for M harmonics.
template <int M>
NEP_KERNEL void mix(const Pack* table, const Pack* rows, std::ptrdiff_t row_step, int count,
                    Pack* out, Write write = Write::add) {
  in_register_chunks<M>([&](int first, auto size) {
    Pack sum[size] = {};
    if (write == Write::add) {
      static_for<0, size>([&](int m) { sum[m] = out[first + m]; });
    }
    for (int j = 0; j < count; ++j) {
      const float* const column = floats(table + first) + j;
      const Pack row = rows[j * row_step];
      static_for<0, size>([&](int m) { sum[m] += column[m * lanes] * row; });
    }
    static_for<0, size>([&](int m) { out[first + m] = sum[m]; });
  });
}

template <int Count>
NEP_KERNEL void project_lanes(const Pack* table, const Pack* rows, int harmonics, Pack* out,
                              std::ptrdiff_t out_step) {
  constexpr int chains =
      Count == 7 ? 1 : (lanes + Count - 1) / Count;  // enough sums to hide the FMA's latency
  Pack sum[chains][Count] = {};
  const auto add = [&](int chain, int m) {
    static_for<0, Count>([&](int j) { sum[chain][j] += floats(table + m)[j] * rows[m]; });
  };
  int m = 0;
  for (; m + chains <= harmonics; m += chains) {
    static_for<0, chains>([&](int chain) { add(chain, m + chain); });
  }
  for (; m < harmonics; ++m) {
    add(0, m);
  }
  static_for<0, Count>([&](int j) {
    static_for<1, chains>([&](int chain) { sum[0][j] += sum[chain][j]; });
    out[j * out_step] += sum[0][j];
  });
}

// out[j] += sum over harmonics m of table[m][lane j] * rows[m], for j < count.
inline void project(const Pack* table, const Pack* rows, int harmonics, int count, Pack* out,
                    std::ptrdiff_t out_step) {
  using Function = void (*)(const Pack*, const Pack*, int, Pack*, std::ptrdiff_t);
  static constexpr Function by_count[lanes] = {project_lanes<1>, project_lanes<2>, project_lanes<3>,
                                               project_lanes<4>, project_lanes<5>, project_lanes<6>,
                                               project_lanes<7>, project_lanes<8>};
  by_count[count - 1](table, rows, harmonics, out, out_step);
}

}  // namespace nep::cpu::NEP_ISA
