// Whether a model is fit for MD, in words.
#pragma once

#include "src/physics/trials.hpp"

namespace nep {

struct Verdict {
  std::optional<bool> is_fit;  // empty if the trials cannot tell
  std::string headline;
  std::vector<std::string> reasons, advice;  // sentences without their full stops
  Trials trials;
};

// Over the components of the labelled frames, in eV/angstrom; 0 without labels.
struct ForceFit {
  double mean_error = 0, rms_prediction = 0;
};

Verdict verdict_on(Trials trials, const ForceFit& fit);
void log_verdict(const Verdict& verdict);

// As in "stable".
const char* state_text(Elasticity::State state);
// As in "C11 153, C12 57, C44 75".
std::string constants_text(const Elasticity& elasticity);

}  // namespace nep
