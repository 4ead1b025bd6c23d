// The model and its loss in double, straight from their definitions. It shares no formula with the
// kernels: it has no harmonics, and gets forces and the virial from finite differences.
#pragma once

#include "src/backend/evaluator.hpp"

namespace nep::test {

// `parameters` takes the place of the network's own.
double slow_loss(const Model& model, const std::vector<double>& parameters,
                 const PreparedFrame& frame, LossSettings settings);

}  // namespace nep::test
