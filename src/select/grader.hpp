// The active set of one element. docs/active-learning.md has the method.
#pragma once

#include "src/select/features.hpp"

namespace nep {

struct ActiveAtoms {
  // Turns each part of the factors onto its principal axes. The features then turn orthogonally
  // too, and most of them become negligible.
  Floats axes;
  // Of the turned features: `rank()` that span the training atoms, then the probes.
  std::vector<FactorPair> kept;
  Floats descriptors;  // of the active atoms
  Floats inverse;      // gives an atom's coefficients from its spanning features
  // Gives, from all kept features, what the spanning ones fail to predict of the probes.
  Floats to_residual;
  float largest_residual = 0;  // of a training atom

  // 0 for an element without training atoms.
  int rank() const { return int(inverse.rows()); }
};

struct AtomGrades {
  Eigen::VectorXf gamma;
  Eigen::VectorXf residual;  // over the largest in training
};

// The operations on one element's ActiveAtoms. Atoms are columns of descriptors.
class Grader {
 public:
  Grader(const Model& model, int type, Products& products)
      : factors_(model, type), products_(products) {}

  const Factors& factors() const { return factors_; }
  Products& products() const { return products_; }

  // Afterwards no atom of the sample has a grade above usual_grade_limit.
  ActiveAtoms fit(const FloatsRef& sample) const;
  // The same for further atoms, in the space that fit() chose.
  void extend(ActiveAtoms& set, const FloatsRef& atoms) const;

  Floats kept_features(const ActiveAtoms& set, const FloatsRef& atoms) const;
  // Infinite for an element without training atoms.
  AtomGrades grade(const ActiveAtoms& set, const FloatsRef& atoms) const;

 private:
  void activate(ActiveAtoms& set, const Floats& descriptors) const;

  Factors factors_;
  Products& products_;
};

}  // namespace nep
