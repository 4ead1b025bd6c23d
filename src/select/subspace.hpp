#pragma once

#include "src/select/grader.hpp"

namespace nep {

struct Subspace {
  ActiveAtoms set;         // without its active atoms
  std::vector<int> seeds;  // atoms of the sample that span it well
};

// Chooses the features that span a sample of one element's atoms, and the probes of what lies
// outside them.
Subspace find_subspace(Products& products, const Factors& factors, const FloatsRef& sample);

}  // namespace nep
