// Keeps an orthonormal basis close to the eigenvectors of a running covariance.
//
// The covariance is stored in that basis, where it is nearly diagonal. Jacobi rotations then
// resolve its smallest eigenvalues in single precision, and one sweep is enough for a refresh.
//
// A Team is the threads that share one matrix: a core with SIMD lanes, or a CUDA block. Each of
// its loops ends with a barrier. kernels/cpu/team.hpp shows the interface.
#pragma once

#include "kernels/shape.hpp"

namespace nep {

// A left factor, which may be read by rows or by columns.
struct Strided {
  const float* data;
  int row_step, inner_step;
};

// Stored by rows, each padded with zeros.
struct Matrix {
  float* data;
  int rows, columns;

  NEP_HD int width() const { return padded(columns); }
  NEP_HD int size() const { return rows * width(); }
  NEP_HD Strided by_rows() const { return {data, width(), 1}; }
  NEP_HD Strided by_columns() const { return {data, 1, width()}; }
  // An entry of the transposed matrix, or of its padding.
  NEP_HD float transposed_at(int row, int column) const {
    return column < rows ? data[column * width() + row] : 0;
  }
};

// Hands out consecutive matrices of one array.
struct MatrixArena {
  float* next;

  NEP_HD Matrix take(int rows, int columns) {
    const Matrix matrix{next, rows, columns};
    next += matrix.size();
    return matrix;
  }
};

struct IndexPair {
  int p, q;
};

// A round-robin tournament, in which all pairs of a round are disjoint. `size` is even.
NEP_HD IndexPair tournament_pair(int size, int round, int match) {
  const int last = size - 1;
  const int up = round + match;
  const int down = round - match;
  return {up < last ? up : up - last, match == 0 ? last : (down < 0 ? down + last : down)};
}

template <class Team>
NEP_HD void set_identity(const Team& team, const Matrix& matrix) {
  team.each_value(matrix.size(), [&](int i) { Team::at(matrix.data, i) = typename Team::Value{}; });
  team.each(matrix.rows, [&](int i) { matrix.data[i * matrix.width() + i] = 1; });
}

// A rotation in the plane of two axes.
struct Turn {
  float cosine, sine;

  template <class R>
  NEP_HD void apply(R& p, R& q) const {
    const R old_p = p;
    p = cosine * old_p - sine * q;
    q = sine * old_p + cosine * q;
  }
};

// The turn that clears the entry pq of a symmetric matrix.
NEP_HD Turn jacobi_turn(float pp, float qq, float pq) {
  float tangent = 0;
  if (fabsf(pq) > 1e-7F * (fabsf(pp) + fabsf(qq))) {
    const float cotangent = (qq - pp) / (2 * pq);  // of twice the angle
    tangent = copysignf(1 / (fabsf(cotangent) + sqrtf(1 + cotangent * cotangent)), cotangent);
  }
  const float cosine = 1 / sqrtf(1 + tangent * tangent);
  return {cosine, tangent * cosine};
}

// `turns` holds the cosine and sine of each match.
template <class Team>
NEP_HD void rotate_rows(const Team& team, const Matrix& matrix, int round, const float* turns) {
  const int matches = (matrix.rows + 1) / 2;
  team.each_row(matches, [&](int match) {
    const IndexPair pair = tournament_pair(2 * matches, round, match);
    const Turn turn{turns[2 * match], turns[2 * match + 1]};
    if (turn.sine == 0) {
      return;
    }
    team.along_row(matrix.width(), [&](int column) {
      turn.apply(Team::at(matrix.data, pair.p * matrix.width() + column),
                 Team::at(matrix.data, pair.q * matrix.width() + column));
    });
  });
}

// One sweep towards a diagonal `covariance`. The rows of `rotation` become the new axes, in the
// old basis. `scratch` holds the matrix's size plus rows + 1 floats.
// kernels/cuda/block_team.cuh has an overload that takes the same turns with fewer barriers.
template <class Team>
NEP_HD void jacobi_sweep(const Team& team, const Matrix& covariance, const Matrix& rotation,
                         float* scratch) {
  const int n = covariance.rows;
  const int width = covariance.width();
  const int matches = (n + 1) / 2;
  float* const turns = scratch + covariance.size();
  Matrix current = covariance;
  Matrix other{scratch, n, n};
  set_identity(team, rotation);
  for (int round = 0; round < 2 * matches - 1; ++round) {
    team.each(matches, [&](int match) {
      const IndexPair pair = tournament_pair(2 * matches, round, match);
      const auto entry = [&](int row, int column) { return current.data[row * width + column]; };
      const Turn turn =  // with an odd size, one index sits out
          pair.q < n
              ? jacobi_turn(entry(pair.p, pair.p), entry(pair.q, pair.q), entry(pair.p, pair.q))
              : Turn{1, 0};
      turns[2 * match] = turn.cosine;
      turns[2 * match + 1] = turn.sine;
    });
    rotate_rows(team, rotation, round, turns);
    rotate_rows(team, current, round, turns);
    team.transpose(current, other);
    rotate_rows(team, other, round, turns);
    const Matrix spent = current;
    current = other;
    other = spent;
  }
  // The number of rounds is odd, so the result is in the scratch.
  team.each_value(covariance.size(),
                  [&](int i) { Team::at(covariance.data, i) = Team::at(current.data, i); });
}

// axes = rotation * axes, with one Newton-Schulz step against the drift of rounding errors.
// `scratch` holds two such matrices.
template <class Team>
NEP_HD void turn_axes(const Team& team, const Matrix& rotation, const Matrix& axes,
                      MatrixArena scratch) {
  const Matrix turned = scratch.take(axes.rows, axes.rows);
  const Matrix overlap = scratch.take(axes.rows, axes.rows);
  team.multiply(rotation.by_rows(), axes, turned);
  team.multiply(turned.by_columns(), turned, overlap);
  team.multiply(turned.by_rows(), overlap, axes);
  team.each_value(axes.size(), [&](int i) {
    Team::at(axes.data, i) = 1.5F * Team::at(turned.data, i) - 0.5F * Team::at(axes.data, i);
  });
}

}  // namespace nep
