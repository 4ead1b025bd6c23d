// The Team of kernels/math/update.hpp as one CUDA block, for the refresh of a matrix's bases.
// kernels/cpu/team.hpp explains the loops. No result depends on the number of threads.
#pragma once

#include "kernels/cuda/tile.cuh"

namespace nep::cuda {

// A thread takes a 4 x 4 tile of c, four terms at a time. Rows are padded with zeros, so whole
// quads may be read; past the last row, that one is read again.
template <bool ByRows>
__device__ __attribute__((noinline)) void multiply_tiles(const float* a, int a_step, const float* b,
                                                         int terms, float* c, int rows, int width) {
  const int across = width / 4;
  for (int tile = int(threadIdx.x); tile < quads_of(rows) * across; tile += int(blockDim.x)) {
    const int row = tile / across * 4;
    const int column = tile % across * 4;
    Quad sums[4]{};
    NEP_UNROLL(1)
    for (int term = 0; term < terms; term += 4) {
      Quad left[4];  // [row][term] if it is read by rows, and otherwise [term][row]
      Quad right[4];
      static_for<0, 4>([&](int i) {
        const int k = smaller(term + i, terms - 1);
        left[i] = load_quad(
            global(a) + (ByRows ? smaller(row + i, rows - 1) * a_step + term : k * a_step + row));
        right[i] = load_quad(global(b) + (k * width + column));
      });
      static_for<0, 4>([&](int k) {
        static_for<0, 4>([&](int i) {
          sums[i].add(right[k], ByRows ? left[i].at[k] : term + k < terms ? left[k].at[i] : 0);
        });
      });
    }
    static_for<0, 4>([&](int i) {
      if (row + i < rows) {
        store_quad(global(c) + ((row + i) * width + column), sums[i]);
      }
    });
  }
  __syncthreads();
}

struct BlockTeam {
  using Value = float;

  int shared_floats;  // that a Jacobi sweep may use

  __device__ static float& at(float* array, int i) { return array[i]; }
  __device__ static float at(const float* array, int i) { return array[i]; }

  template <class Body>
  __device__ void each(int count, Body body) const {
    NEP_UNROLL(1)
    for (int i = int(threadIdx.x); i < count; i += int(blockDim.x)) {
      body(i);
    }
    __syncthreads();
  }

  template <class Body>
  __device__ void each_value(int count, Body body) const {
    each(count, body);
  }

  __device__ static void multiply(const Strided& a, const Matrix& b, const Matrix& c) {
    if (a.inner_step == 1) {
      multiply_tiles<true>(a.data, a.row_step, b.data, b.rows, c.data, c.rows, c.width());
    } else {
      multiply_tiles<false>(a.data, a.inner_step, b.data, b.rows, c.data, c.rows, c.width());
    }
  }

  __device__ void transpose(const Matrix& in, const Matrix& out) const {
    each(out.size(),
         [&](int i) { out.data[i] = in.transposed_at(i / out.width(), i % out.width()); });
  }
};

struct alignas(16) Match {
  IndexPair pair;
  Turn turn;
};

// A sweep's shared memory holds the matches of a round; then the covariance, with a row of zeros
// for the index that sits out; and then the rotation, if there is room.
struct SweepLayout {
  int matches, covariance, rotation, end;

  NEP_HD explicit SweepLayout(int n)
      : matches((n + 1) / 2),
        covariance(matches * int(sizeof(Match) / sizeof(float))),
        rotation(covariance + 2 * matches * padded(n)),
        end(rotation + n * padded(n)) {}
};

// A thread's part of a table: some rows of one column.
struct ColumnOfThread {
  int column, first_row, row_step;

  __device__ ColumnOfThread(int rows, int columns)
      : column(int(threadIdx.x) % columns),
        first_row(int(threadIdx.x) / columns),
        row_step(int(blockDim.x) / columns) {
    first_row = first_row < row_step ? first_row : rows;
  }
};

// A round turns each 2 x 2 block of the covariance from both sides at once, in place. It needs as
// many threads as there are matches.
__device__ __attribute__((noinline)) inline void sweep_in_shared_memory(float* stored_covariance,
                                                                        float* stored_rotation,
                                                                        int n, int shared_floats) {
  const BlockTeam team{shared_floats};
  const SweepLayout layout(n);
  if (layout.matches == 0) {
    return;
  }
  const int width = padded(n);
  auto* const memory = reinterpret_cast<float*>(dynamic_shared);
  auto* const matches = reinterpret_cast<Match*>(memory);
  float* const covariance = memory + layout.covariance;
  float* const rotation = layout.end <= shared_floats ? memory + layout.rotation : stored_rotation;
  team.each(2 * layout.matches * width,
            [&](int i) { covariance[i] = i < n * width ? stored_covariance[i] : 0; });
  set_identity(team, {rotation, n, n});

  const ColumnOfThread blocks(layout.matches, layout.matches);
  const ColumnOfThread quads(layout.matches, width / 4);
  for (int round = 0; round < 2 * layout.matches - 1; ++round) {
    team.each(layout.matches, [&](int match) {
      const auto [p, q] = tournament_pair(2 * layout.matches, round, match);
      matches[match] = {{p, q},
                        jacobi_turn(covariance[p * width + p], covariance[q * width + q],
                                    covariance[p * width + q])};
    });
    const Match across = matches[blocks.column];
    NEP_UNROLL(1)
    for (int row = blocks.first_row; row < layout.matches; row += blocks.row_step) {
      const Match down = matches[row];
      float* const upper = covariance + down.pair.p * width;
      float* const lower = covariance + down.pair.q * width;
      float pp = upper[across.pair.p];
      float pq = upper[across.pair.q];
      float qp = lower[across.pair.p];
      float qq = lower[across.pair.q];
      down.turn.apply(pp, qp);
      down.turn.apply(pq, qq);
      across.turn.apply(pp, pq);
      across.turn.apply(qp, qq);
      upper[across.pair.p] = pp;
      upper[across.pair.q] = pq;
      lower[across.pair.p] = qp;
      lower[across.pair.q] = qq;
    }
    NEP_UNROLL(1)
    for (int row = quads.first_row; row < layout.matches; row += quads.row_step) {
      if (const Match down = matches[row]; down.turn.sine != 0) {
        float* const upper = rotation + (down.pair.p * width + 4 * quads.column);
        float* const lower = rotation + (down.pair.q * width + 4 * quads.column);
        Quad p = load_quad(upper);
        Quad q = load_quad(lower);
        static_for<0, 4>([&](int i) { down.turn.apply(p.at[i], q.at[i]); });
        store_quad(upper, p);
        store_quad(lower, q);
      }
    }
    __syncthreads();
  }
  team.each(n * width, [&](int i) {
    stored_covariance[i] = covariance[i];
    stored_rotation[i] = rotation[i];
  });
}

// Takes the place of the general one in kernels/math/eigenbasis.hpp.
__device__ inline void jacobi_sweep(const BlockTeam& team, const Matrix& covariance,
                                    const Matrix& rotation, float* /*scratch*/) {
  sweep_in_shared_memory(covariance.data, rotation.data, covariance.rows, team.shared_floats);
}

}  // namespace nep::cuda
