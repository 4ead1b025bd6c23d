// Eigen holds the matrices; OpenBLAS or cuBLAS does the heavy work, at the machine's full width.
#pragma once

#include <Eigen/Core>

#include <vector>

#include "src/select/products.hpp"

namespace nep {

// Where a matrix is about atoms, each has a column.
using Floats = Eigen::MatrixXf;
using FloatsRef = Eigen::Ref<const Floats>;

inline MatrixView view_of(const FloatsRef& matrix) {
  return {matrix.data(), int(matrix.rows()), int(matrix.cols()), int(matrix.outerStride())};
}

Floats product(Products& products, const FloatsRef& a, const FloatsRef& b);
Floats columns_of(const FloatsRef& matrix, const std::vector<int>& wanted);

// Calls visit(first, count) for blocks of columns, so that what is made of them stays small.
template <class Visit>
void in_column_blocks(Eigen::Index columns, Visit visit) {
  constexpr Eigen::Index block = 4096;
  for (Eigen::Index first = 0; first < columns; first += block) {
    visit(first, std::min(block, columns - first));
  }
}

// The places of the `count` largest values, largest first.
std::vector<int> largest(const Eigen::VectorXf& values, Eigen::Index count);

// Of a symmetric matrix, from its lower triangle. They are the result's columns.
Eigen::MatrixXd eigenvectors(Eigen::MatrixXd matrix);
Eigen::MatrixXd inverse(Eigen::MatrixXd matrix);
Eigen::MatrixXd inverse_of_lower(const Eigen::MatrixXd& matrix);

// Cholesky's factor with the largest remaining diagonal as each pivot, until that is under `floor`.
struct PivotedCholesky {
  std::vector<int> order;  // of the rows
  Eigen::MatrixXd factor;  // with a column for each pivot
};
PivotedCholesky pivoted_cholesky(Eigen::MatrixXd matrix, double floor);

// For each row in turn, the column that elimination takes as its pivot. It stops at a pivot that
// is under `floor`.
std::vector<int> pivot_columns(const Floats& matrix, float floor);

}  // namespace nep
