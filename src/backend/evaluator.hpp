#pragma once

#include <memory>
#include <span>
#include <vector>

#include "src/backend/prepared_frame.hpp"

namespace nep {

class AllReduce;
class Gradient;

// A back end may keep frames in a cheaper form when no gradient will be asked for.
enum class Purpose { train, predict };

// What a back end keeps of a loaded frame. One that takes Geometry::bins can keep only the
// positions and labels, and then builds the rest for each batch.
enum class Keep { pairs, positions };

// Bytes of the memory that a back end computes in, besides Evaluator::bytes_of().
struct MemoryNeeds {
  double for_model;            // with its gradient and optimizer
  double per_frame;            // that is loaded in any form
  double per_atom;             // likewise
  double per_step_atom;        // between the passes of a step
  bool steps_frame_by_frame;   // so only one frame's atoms are in a step at a time
  double useful_window_atoms;  // to load at a time; more gains nothing
};

// Predicts loaded frames with one network. Frames are numbered in the order of loading. It knows
// nothing of ranks, and any number of evaluators may work at once.
class Evaluator {
 public:
  Evaluator() = default;
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  virtual ~Evaluator() = default;

  // What load() needs of a frame.
  virtual Geometry geometry() const = 0;
  virtual MemoryNeeds memory_needs() const = 0;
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

  // For Purpose::train, and collective. This evaluator and `ranks` must outlive the result.
  virtual std::unique_ptr<Gradient> make_gradient(AllReduce& ranks) = 0;
};

}  // namespace nep
