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
  NEP_HD std::ptrdiff_t packs() const { return unsigned(step) / lanes; }
  NEP_HD Rows from(std::ptrdiff_t column) const { return {data + column, step}; }
  NEP_HD Strided by_rows() const { return {data, step, 1}; }
};

struct ConstRows {
  const float* data;
  int step;
};

struct ProductSize {
  int rows, inner, packs;
};

enum class Write { replace, add };

// A part of a product, in registers. With twelve sums it fits sixteen of them.
template <int Height, int Width>
class Tile {
 public:
  // Adds the outer product of a column of floats, `step` apart, and a row of packs.
  NEP_HD void add(const float* column, std::ptrdiff_t step, const Pack* row) {
    Pack held[Width];
    static_for<0, Width>([&](int j) { held[j] = Height > 1 ? in_register(row[j]) : row[j]; });
    for_each([&](int i, int j) { sum_[i][j] += column[i * step] * held[j]; });
  }

  // The rows of `out` are `step` packs apart.
  NEP_HD void store(Pack* out, std::ptrdiff_t step) const {
    for_each([&](int i, int j) { out[i * step + j] = sum_[i][j]; });
  }

  NEP_HD void add_to(Pack* out, std::ptrdiff_t step) const {
    for_each([&](int i, int j) { out[i * step + j] += sum_[i][j]; });
  }

  // These rows are `step` numbers apart.
  NEP_HD void add_to(double* out, std::ptrdiff_t step) const {
    for_each([&](int i, int j) { add_in_double(sum_[i][j], out + i * step + j * lanes); });
  }

  // Of each row. Only its last pack may lose any.
  NEP_HD void keep_first_lanes(int count) {
    static_for<0, Height>([&](int i) {
      sum_[i][Width - 1] = first_lanes(sum_[i][Width - 1], count - (Width - 1) * lanes);
    });
  }

 private:
  template <class Body>
  NEP_HD static void for_each(Body body) {
    static_for<0, Height>([&](int i) { static_for<0, Width>([&](int j) { body(i, j); }); });
  }

  Pack sum_[Height][Width] = {};
};

// Calls body(first, count) for nearly equal parts of [0, Total), of at most Most.
template <int Total, int Most, class Body>
NEP_HD void in_chunks(Body body) {
  constexpr int chunks = (Total + Most - 1) / Most;
  constexpr int small = Total / chunks;
  constexpr int end_of_large = Total % chunks * (small + 1);
  if constexpr (end_of_large > 0) {
#pragma GCC unroll 1
    for (int first = 0; first < end_of_large; first += small + 1) {
      body(first, Constant<small + 1>{});
    }
  }
#pragma GCC unroll 1
  for (int first = end_of_large; first < Total; first += small) {
    body(first, Constant<small>{});
  }
}

// The same for a total that is known only at run time. The counts are still constants.
template <int Most, class Body>
NEP_HD void in_chunks(int total, Body body) {
  for (int first = 0; first < total;) {
    const int left = total - first;
    const int count = left <= Most ? left : left < 2 * Most ? (left + 1) / 2 : Most;
    with_constant<1, Most>(count, [&](auto constant) { body(first, constant); });
    first += count;
  }
}

// Covers a matrix by calls of body(an empty tile, its first row, its first pack).
template <int Width, class Body>
NEP_HD void for_each_tile_of_strip(int rows, int first, Body body) {
  in_chunks<Width == 1 ? 8 : 12 / Width>(rows, [&](int row, auto height) {
    Tile<height, Width> tile;
    body(tile, row, first);
  });
}

template <class Body>
NEP_HD void for_each_tile(int rows, int packs, Body body) {
  in_chunks<3>(packs,
               [&](int first, auto width) { for_each_tile_of_strip<width>(rows, first, body); });
}

template <int Packs, class Body>
NEP_HD void for_each_tile(int rows, Body body) {
  in_chunks<Packs, 3>(
      [&](int first, auto width) { for_each_tile_of_strip<width>(rows, first, body); });
}

// c = a b, or c += a b.
NEP_KERNEL inline void multiply(const Strided a, const ConstRows b, const Rows c,
                                const ProductSize size, Write write = Write::replace) {
  for_each_tile(size.rows, size.packs, [&](auto& tile, std::ptrdiff_t row, int first) {
    const float* left = a.data + row * a.row_step;
    const float* right = b.data + first * lanes;
    for (int k = 0; k < size.inner; ++k, left += a.inner_step, right += b.step) {
      tile.add(left, a.row_step, packs(right));
    }
    if (write == Write::add) {
      tile.add_to(packs(c[row]) + first, c.packs());
    } else {
      tile.store(packs(c[row]) + first, c.packs());
    }
  });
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

// Makes a row of Width packs, `step` packs from the last, of each lane of Width * 8 columns.
template <int Width>
NEP_HD void to_rows(const Pack* columns, Pack* rows, std::ptrdiff_t step) {
  static_for<0, Width>([&](int j) {
    Pack turned[lanes];
    transpose(columns + j * lanes, turned);
    static_for<0, lanes>([&](int i) { rows[i * step + j] = turned[i]; });
  });
}

// The reverse, for rows that follow each other.
template <int Width>
NEP_HD void from_rows(const Pack* rows, Pack* columns) {
  static_for<0, Width>([&](int j) {
    Pack part[lanes];
    static_for<0, lanes>([&](int i) { part[i] = rows[i * Width + j]; });
    transpose(part, columns + j * lanes);
  });
}

}  // namespace nep::cpu::NEP_ISA
