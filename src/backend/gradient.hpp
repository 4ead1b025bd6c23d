#pragma once

#include "kernels/math/update.hpp"
#include "src/backend/all_reduce.hpp"
#include "src/backend/evaluator.hpp"

namespace nep {

class Optimizer;

struct Minibatch {
  std::vector<int> frames;  // this rank's part; may be empty
  LossSettings loss;
  // The rough size of one atom's share of the gradient, the same on every rank. It places the
  // binary point of sums in fixed point.
  float gradient_unit;
};

// The derivative of the loss by the parameters, for the frames and the network of an Evaluator.
class Gradient {
 public:
  Gradient() = default;
  Gradient(const Gradient&) = delete;
  Gradient& operator=(const Gradient&) = delete;
  virtual ~Gradient() = default;

  struct Result {
    std::vector<LossSums> sums;  // for each of this rank's frames
    std::vector<float> values;   // summed over the ranks, and not clipped
  };
  // Collective.
  virtual Result of(const Minibatch& batch) = 0;

  // Blocks are in the order of their scopes. `state` starts with a ClipState. This gradient must
  // outlive the result.
  virtual std::unique_ptr<Optimizer> make_optimizer(const std::vector<ParameterBlock>& blocks,
                                                    const std::vector<float>& state) = 0;
};

}  // namespace nep
