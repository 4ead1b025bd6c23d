#pragma once

#include "src/backend/gradient.hpp"
#include "src/base/stopwatch.hpp"

namespace nep {

struct Step : Minibatch {
  UpdateSettings update;
};

// Moves the network of an Evaluator against its Gradient.
class Optimizer {
 public:
  Optimizer() = default;
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  // Collective. Returns one entry for each frame of each step, as it was before that update. The
  // parts of a step that the back end times are added to `times`.
  virtual std::vector<LossSums> train(std::span<const Step> steps, PhaseTimes& times) = 0;

  virtual std::vector<float> state() = 0;
  virtual ClipState clip_state() = 0;
};

}  // namespace nep
