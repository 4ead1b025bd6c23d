#include "src/select/maxvol.hpp"

#include <numeric>

#include "kernels/math/portable.hpp"

namespace nep {
namespace {

// Returns whether the column changed.
bool rewrite_column(const Eigen::VectorXf& entering, Eigen::Index slot, Floats::ColXpr column) {
  const float share = column[slot] / entering[slot];
  if (share != 0) {
    column -= share * entering;
    column[slot] = share;
  }
  return share != 0;
}

void swap_one_by_one(Floats& coefficients, std::vector<int>& active) {
  Eigen::VectorXf grades = largest_coefficients(coefficients);
  for (Eigen::Index worst = 0, slot = 0; grades.maxCoeff(&worst) > swap_threshold;) {
    const Eigen::VectorXf entering = coefficients.col(worst);
    entering.cwiseAbs().maxCoeff(&slot);
    for (Eigen::Index i = 0; i < coefficients.cols(); ++i) {
      if (rewrite_column(entering, slot, coefficients.col(i))) {
        grades[i] = coefficients.col(i).cwiseAbs().maxCoeff();
      }
    }
    active[slot] = int(worst);
  }
}

}  // namespace

Eigen::VectorXf largest_coefficients(const FloatsRef& coefficients) {
  return coefficients.cwiseAbs().colwise().maxCoeff();
}

void swap_into_basis(const Eigen::VectorXf& entering, Eigen::Index slot, Floats& coefficients) {
  NEP_ASSERT(entering.size() == coefficients.rows() && entering[slot] != 0);
  for (Eigen::Index i = 0; i < coefficients.cols(); ++i) {
    rewrite_column(entering, slot, coefficients.col(i));
  }
}

// A swap touches every column. So the columns with the highest grades are solved on their own, and
// all their swaps reach the others in one thin product.
void maximize_volume(Products& products, Floats& coefficients, std::vector<int>& active) {
  const Eigen::Index rank = coefficients.rows();
  NEP_ASSERT(std::ssize(active) == rank);
  const Eigen::Index few = std::max<Eigen::Index>(rank / 2, 64);
  if (coefficients.cols() <= rank + 2 * few) {
    swap_one_by_one(coefficients, active);
    return;
  }
  while (true) {
    Eigen::VectorXf grades = largest_coefficients(coefficients);
    grades(active).setConstant(-1);
    if (!(grades.maxCoeff() > swap_threshold)) {
      return;
    }
    std::vector<int> chosen = active;
    std::ranges::copy(largest(grades, std::max(few, (coefficients.cols() - rank) / 6)),
                      std::back_inserter(chosen));
    Floats chosen_coefficients = columns_of(coefficients, chosen);
    chosen_coefficients.leftCols(rank).setIdentity();
    std::vector<int> places(rank);
    std::iota(places.begin(), places.end(), 0);
    maximize_volume(products, chosen_coefficients, places);

    // The first columns now give the old basis in the new one.
    std::vector<int> changed;
    for (int slot = 0; slot < rank; ++slot) {
      if (places[slot] != slot) {
        changed.push_back(slot);
        chosen_coefficients(slot, slot) -= 1;
        active[slot] = chosen[places[slot]];
      }
    }
    const Floats changed_rows = coefficients(changed, Eigen::indexing::all);
    products.multiply(view_of(columns_of(chosen_coefficients, changed)), view_of(changed_rows), 1,
                      coefficients.data());
  }
}

}  // namespace nep
