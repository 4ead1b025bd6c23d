// A Team of kernels/math/update.hpp that is one CUDA block, and writes only one pack of the columns
// of each result. So even a small matrix is spread over several multiprocessors.
#pragma once

#include "kernels/cuda/tile.cuh"

namespace nep::cuda {

inline constexpr int slice_threads = 256;

// Each of eight lanes has a part of eight sums, and gets the whole of the one with its number.
__device__ inline float sum_of_own_column(Floats<lanes> sums) {
  static_for<0, 3>([&](auto level) {
    constexpr int half = lanes >> (decltype(level)::value + 1);
    const bool upper = (threadIdx.x & half) != 0;
    static_for<0, half>([&](int i) {
      const float given = upper ? sums[i] : sums[i + half];
      sums[i] = (upper ? sums[i + half] : sums[i]) + __shfl_xor_sync(all_lanes, given, half);
    });
  });
  return sums[0];
}

struct SliceTeam {
  int first_column;

  // Calls body(row, column) for each of its entries of a matrix.
  template <class Body>
  __device__ void each_entry(const Matrix& matrix, Body body) const {
    NEP_UNROLL(1)
    for (int row = own_row(); row < rows_in_slice(matrix); row += rows_at_once) {
      body(row, first_column + place());
    }
    __syncthreads();
  }

  // c = kept * c + a * b. Eight lanes share out the terms of a row, so that few loads wait in turn.
  __device__ void multiply_add(const Strided& a, const Matrix& b, float kept,
                               const Matrix& c) const {
    constexpr int rows_of_warp = warp_size / lanes;
    const int rows = rows_in_slice(c);
    NEP_UNROLL(1)
    for (int row = own_row(); row / rows_of_warp * rows_of_warp < rows; row += rows_at_once) {
      const int read_row = smaller(row, rows - 1);
      float& entry = c.data[read_row * c.width() + first_column + place()];
      const float earlier = kept != 0 && row < rows ? kept * entry : 0;
      Floats<lanes> sums;
      NEP_UNROLL(1)
      for (int first = place(); first < b.rows; first += at_once * lanes) {
        float left[at_once];
        Floats<lanes> right[at_once];
        static_for<0, at_once>([&](int i) {
          const int k = smaller(first + i * lanes, b.rows - 1);
          left[i] = a.data[read_row * a.row_step + k * a.inner_step];
          right[i] = Floats<lanes>(b.data + (k * b.width() + first_column));
        });
        static_for<0, at_once>([&](int i) {
          const float factor = first + i * lanes < b.rows ? left[i] : 0;
          static_for<0, lanes>([&](int j) { sums[j] += factor * right[i][j]; });
        });
      }
      const float sum = sum_of_own_column(sums);
      if (row < rows) {
        entry = earlier + sum;
      }
    }
    __syncthreads();
  }

  __device__ void multiply(const Strided& a, const Matrix& b, const Matrix& c) const {
    multiply_add(a, b, 0, c);
  }

  __device__ void transpose(const Matrix& in, const Matrix& out) const {
    each_entry(out, [&](int row, int column) {
      out.data[row * out.width() + column] = in.transposed_at(row, column);
    });
  }

  static constexpr int rows_at_once = slice_threads / lanes;
  static constexpr int at_once = 3;  // terms of a lane

  __device__ static int own_row() { return int(threadIdx.x / lanes); }
  __device__ static int place() { return int(threadIdx.x % lanes); }
  __device__ int rows_in_slice(const Matrix& matrix) const {
    return first_column < matrix.columns ? matrix.rows : 0;
  }
};

}  // namespace nep::cuda
