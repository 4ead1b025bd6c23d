#pragma once

#include <functional>

#include "src/backend/optimizer.hpp"

namespace nep {

LossSums sum_of(std::span<const LossSums> parts, LossSums total = {});

// One rank's frames, in front of a back end. The first frames are cached, with their pairs and
// moments. The others are rebuilt whenever they are needed, which gives the same numbers: by the
// back end if it can, and otherwise here.
class FrameStore {
 public:
  // At most about `window_atoms` atoms are rebuilt at a time, or one step's.
  FrameStore(Evaluator& evaluator, FramePreparer preparer, std::vector<Frame> frames, int cached,
             std::int64_t window_atoms);

  Evaluator& evaluator() { return evaluator_; }
  const Frame& frame(int index) const { return frames_[index]; }
  const FramePreparer& preparer() const { return preparer_; }

  // Takes some frames and their losses, within the limits of a LossSink.
  using VisitLosses = std::function<void(std::span<const int>, std::span<const LossSums>)>;
  // Collective. Visits each frame of each step, in order, while a GPU goes on with later steps.
  void train(Optimizer& optimizer, std::span<const Step> steps, const VisitLosses& visit,
             PhaseTimes& times);
  // Collective.
  std::vector<float> gradient_of(Gradient& gradient, Minibatch batch);
  // One entry for each frame.
  std::vector<LossSums> evaluate(std::span<const int> frames, const LossSettings& loss);

  // Calls visit(frame, its atoms' network inputs in order of type).
  void for_each_inputs(std::span<const int> frames,
                       const std::function<void(const Frame&, const std::vector<float>&)>& visit);

 private:
  void load(std::span<const int> frames, Keep keep);
  std::vector<int> make_resident(std::span<const int> frames);
  // Calls work(frames, their numbers in the evaluator) for parts of bounded size.
  void in_parts(std::span<const int> frames,
                const std::function<void(std::span<const int>, std::span<const int>)>& work);

  Evaluator& evaluator_;
  FramePreparer preparer_;
  std::vector<Frame> frames_;
  int resident_;  // the frames before this one stay loaded
  std::int64_t window_atoms_;
};

}  // namespace nep
