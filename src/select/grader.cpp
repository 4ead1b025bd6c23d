#include "src/select/grader.hpp"

#include <numeric>

#include "src/select/maxvol.hpp"
#include "src/select/subspace.hpp"

namespace nep {

Floats Grader::kept_features(const ActiveAtoms& set, const FloatsRef& atoms) const {
  return pair_products(product(products_, set.axes, factors_.for_atoms(atoms)), set.kept);
}

void Grader::activate(ActiveAtoms& set, const Floats& descriptors) const {
  set.descriptors = descriptors;
  set.inverse = inverse(kept_features(set, descriptors).topRows(descriptors.cols()).cast<double>())
                    .cast<float>();
}

ActiveAtoms Grader::fit(const FloatsRef& sample) const {
  if (sample.cols() == 0) {
    return {};
  }
  auto [set, seeds] = find_subspace(products_, factors_, sample);
  if (seeds.empty()) {
    return {};
  }
  activate(set, columns_of(sample, seeds));
  extend(set, sample);
  return std::move(set);
}

void Grader::extend(ActiveAtoms& set, const FloatsRef& atoms) const {
  const int rank = set.rank();
  NEP_ASSERT(rank > 0 && atoms.rows() == set.descriptors.rows());
  Floats coefficients(rank, rank + atoms.cols());
  coefficients.leftCols(rank).setIdentity();
  in_column_blocks(atoms.cols(), [&](Eigen::Index first, Eigen::Index count) {
    const Floats features = kept_features(set, atoms.middleCols(first, count));
    products_.multiply(view_of(set.inverse), view_of(features.topRows(rank)), 0,
                       coefficients.col(rank + first).data());
    const float residual =
        product(products_, set.to_residual, features).colwise().norm().maxCoeff();
    set.largest_residual = std::max(set.largest_residual, residual);
  });

  std::vector<int> active(rank);
  std::iota(active.begin(), active.end(), 0);
  maximize_volume(products_, coefficients, active);
  Floats both(atoms.rows(), coefficients.cols());
  both << set.descriptors, atoms;
  activate(set, columns_of(both, active));
}

AtomGrades Grader::grade(const ActiveAtoms& set, const FloatsRef& atoms) const {
  const Eigen::VectorXf infinite = Eigen::VectorXf::Constant(atoms.cols(), INFINITY);
  AtomGrades grades{infinite, infinite};
  in_column_blocks(set.rank() > 0 ? atoms.cols() : 0, [&](Eigen::Index first, Eigen::Index count) {
    const Floats features = kept_features(set, atoms.middleCols(first, count));
    grades.gamma.segment(first, count) =
        largest_coefficients(product(products_, set.inverse, features.topRows(set.rank())));
    grades.residual.segment(first, count) =
        product(products_, set.to_residual, features).colwise().norm() / set.largest_residual;
  });
  return grades;
}

}  // namespace nep
