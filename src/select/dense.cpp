#include "src/select/dense.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <complex>
#include <numeric>
#include <stdexcept>

// Without these, lapack.h would include C's complex.h.
#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapack.h>

namespace nep {
namespace {

void check_lapack(lapack_int info, const char* routine) {
  if (info != 0) {
    throw std::runtime_error(fmt::format("LAPACK's {} failed with {}", routine, info));
  }
}

std::vector<int> first_integers(Eigen::Index count) {
  std::vector<int> integers(count);
  std::iota(integers.begin(), integers.end(), 0);
  return integers;
}

constexpr int work_per_row = 64;  // enough for LAPACK's blocked routines

}  // namespace

Floats product(Products& products, const FloatsRef& a, const FloatsRef& b) {
  Floats result(a.rows(), b.cols());
  products.multiply(view_of(a), view_of(b), 0, result.data());
  return result;
}

Floats columns_of(const FloatsRef& matrix, const std::vector<int>& wanted) {
  return matrix(Eigen::indexing::all, wanted);
}

std::vector<int> largest(const Eigen::VectorXf& values, Eigen::Index count) {
  std::vector<int> order = first_integers(values.size());
  count = std::min(count, values.size());
  const auto before = [&](int a, int b) {
    return values[a] != values[b] ? values[a] > values[b] : a < b;
  };
  std::nth_element(order.begin(), order.begin() + count, order.end(), before);
  order.resize(count);
  std::ranges::sort(order, before);
  return order;
}

Eigen::MatrixXd eigenvectors(Eigen::MatrixXd matrix) {
  const auto size = lapack_int(matrix.rows());
  const lapack_int work_size = work_per_row * size;
  std::vector<double> values(size);
  std::vector<double> work(work_size);
  lapack_int info = 0;
  LAPACK_dsyev("V", "L", &size, matrix.data(), &size, values.data(), work.data(), &work_size,
               &info);
  check_lapack(info, "dsyev");
  return matrix;
}

Eigen::MatrixXd inverse(Eigen::MatrixXd matrix) {
  const auto size = lapack_int(matrix.rows());
  const lapack_int work_size = work_per_row * size;
  std::vector<lapack_int> pivots(size);
  std::vector<double> work(work_size);
  lapack_int info = 0;
  LAPACK_dgetrf(&size, &size, matrix.data(), &size, pivots.data(), &info);
  check_lapack(info, "dgetrf");
  LAPACK_dgetri(&size, matrix.data(), &size, pivots.data(), work.data(), &work_size, &info);
  check_lapack(info, "dgetri");
  return matrix;
}

Eigen::MatrixXd inverse_of_lower(const Eigen::MatrixXd& matrix) {
  Eigen::MatrixXd result = matrix;
  const auto size = lapack_int(matrix.rows());
  lapack_int info = 0;
  LAPACK_dtrtri("L", "N", &size, result.data(), &size, &info);
  check_lapack(info, "dtrtri");
  return result;
}

PivotedCholesky pivoted_cholesky(Eigen::MatrixXd matrix, double floor) {
  const auto size = lapack_int(matrix.rows());
  std::vector<lapack_int> pivots(size);
  std::vector<double> work(2 * size);
  lapack_int rank = 0;
  lapack_int info = 0;
  LAPACK_dpstrf("L", &size, matrix.data(), &size, pivots.data(), &rank, &floor, work.data(), &info);
  check_lapack(std::min(info, 0), "dpstrf");  // 1 only says that the rank is not full
  PivotedCholesky result{{}, matrix.leftCols(rank).triangularView<Eigen::Lower>()};
  std::ranges::transform(pivots, std::back_inserter(result.order),
                         [](int from_one) { return from_one - 1; });
  return result;
}

std::vector<int> pivot_columns(const Floats& matrix, float floor) {
  Floats turned = matrix.transpose();
  const auto rows = lapack_int(turned.rows());
  const auto columns = lapack_int(turned.cols());
  std::vector<lapack_int> swaps(std::min(rows, columns));
  lapack_int info = 0;
  LAPACK_sgetrf(&rows, &columns, turned.data(), &rows, swaps.data(), &info);
  check_lapack(std::min(info, 0), "sgetrf");  // above 0 it names a zero pivot
  std::vector<int> order = first_integers(rows);
  int count = 0;
  for (; count < std::ssize(swaps) && std::abs(turned(count, count)) >= floor; ++count) {
    std::swap(order[count], order[swaps[count] - 1]);
  }
  order.resize(count);
  return order;
}

}  // namespace nep
