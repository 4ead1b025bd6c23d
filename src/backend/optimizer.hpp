#pragma once

#include "src/backend/gradient.hpp"
#include "src/base/stopwatch.hpp"

namespace nep {

struct Step : Minibatch {
  UpdateSettings update;
};

inline std::size_t frames_in(std::span<const Step> steps) {
  std::size_t frames = 0;
  for (const Step& step : steps) {
    frames += step.frames.size();
  }
  return frames;
}

// Takes the losses of the next frames. It must not communicate, or use the back end.
using LossSink = std::function<void(std::span<const LossSums>)>;

// Moves the network of an Evaluator against its Gradient.
class Optimizer {
 public:
  Optimizer() = default;
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  // Collective. `take_losses` gets one entry for each frame of each step, as it was before that
  // update; a GPU goes on with later steps meanwhile. The parts of a step that the back end times
  // are added to `times`.
  virtual void train(std::span<const Step> steps, const LossSink& take_losses,
                     PhaseTimes& times) = 0;

  virtual std::vector<float> state() = 0;
  virtual ClipState clip_state() = 0;
};

}  // namespace nep
