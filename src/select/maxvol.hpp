// MaxVol, on the coefficients of columns in a basis of active columns.
#pragma once

#include "src/select/dense.hpp"

namespace nep {

// Swaps stop here. Rounding then leaves every coefficient under usual_grade_limit.
inline constexpr float swap_threshold = 1.005F;
inline constexpr double usual_grade_limit = 1.01;

// The largest absolute value in each column.
Eigen::VectorXf largest_coefficients(const FloatsRef& coefficients);

// Rewrites coefficients for the basis in which the column with coefficients `entering` has taken
// the place of active column `slot`.
void swap_into_basis(const Eigen::VectorXf& entering, Eigen::Index slot, Floats& coefficients);

// Swaps until no coefficient exceeds swap_threshold. Column active[j] is the j-th unit vector,
// before and after.
void maximize_volume(Products& products, Floats& coefficients, std::vector<int>& active);

}  // namespace nep
