#pragma once

#include <span>
#include <vector>

#include "kernels/math/update.hpp"
#include "src/base/stopwatch.hpp"
#include "src/engine/prepared_frame.hpp"

namespace nep {

// A back end may keep frames in a cheaper form when no gradient will be asked for.
enum class Purpose { train, predict };

// What a back end keeps of a loaded frame. One that takes Geometry::bins can keep only the
// positions and labels, and then builds the rest for each batch.
enum class Keep { pairs, positions };

struct Step {
  std::vector<int> frames;  // this rank's part of the batch; may be empty
  LossSettings loss;
  UpdateSettings update;
  // The rough size of one atom's share of the gradient, the same on every rank. It places the
  // binary point of sums in fixed point.
  float gradient_unit;
};

// The one interface that a back end fills. Frames are numbered in the order of loading.
class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  // What load() needs of a frame.
  virtual Geometry geometry() const = 0;
  // The bytes that Keep::pairs takes, for a frame with Geometry::pairs.
  virtual std::size_t bytes_of(const PreparedFrame& frame) const = 0;
  virtual void load(std::span<const PreparedFrame> frames, Keep keep) = 0;
  // Drops the frames from this one on, which must have been the first of a load().
  virtual void unload_from(int first) = 0;

  virtual void set_network(const Network& network) = 0;
  virtual std::vector<float> parameters() = 0;

  // The network's part, in sorted order. A frame's result does not depend on the other frames.
  virtual std::vector<Prediction> predict(std::span<const int> frames, bool descriptors) = 0;
  // One entry for each frame.
  virtual std::vector<LossSums> evaluate(std::span<const int> frames, const LossSettings& loss) = 0;

  // Blocks are in the order of their scopes. `state` starts with a ClipState.
  virtual void set_optimizer(const std::vector<ParameterBlock>& blocks,
                             const std::vector<float>& state) = 0;
  virtual std::vector<float> optimizer_state() = 0;
  virtual ClipState clip_state() = 0;

  // Collective. Returns one entry for each frame of each step, as it was before that update.
  virtual std::vector<LossSums> train(std::span<const Step> steps) = 0;
  // Of the last step, summed over the ranks and not clipped.
  virtual std::vector<float> gradient() = 0;

  // The parts of train() that this back end times.
  const PhaseTimes& times() const { return times_; }

 protected:
  PhaseTimes& timed_parts() { return times_; }

 private:
  PhaseTimes times_;
};

}  // namespace nep
