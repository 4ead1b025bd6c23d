#pragma once

#include <span>

#include "src/backend/cpu/cpu_frame.hpp"

namespace nep::cpu {

// One thread's memory, and its part in the passes over a frame.
class Worker {
 public:
  // The workers that share a frame: one alone, or every thread of an OpenMP region.
  using Crew = std::span<Worker>;

  Worker(const Kernels& kernels, const Shape& shape) : kernels_(kernels), shape_(shape) {}

  Prediction predict(const ModelView& model, PackedFrame& frame, bool descriptors);

  // Every member of the crew calls this. The first one's result counts.
  LossSums loss(const ModelView& model, PackedFrame& frame, const LossSettings& settings,
                bool with_gradient, Crew crew);

  // The sum of the frames' gradients. In double it does not depend on their order, to well below
  // a float's rounding, so any split over threads and ranks trains the same model.
  std::vector<double>& gradient_totals() { return totals_; }
  void prepare_gradient();

  static double gradient_bytes(const Shape& shape);
  // What a step holds between its passes, for an atom that has neighbours of one type.
  static double bytes_per_atom(const Shape& shape);

  float* scratch(std::size_t count) { return scratch_.grow_to(count); }

 private:
  void allocate_state(const PackedFrame& frame);
  void start_frame(const PackedFrame& frame);
  Range share_of(std::size_t count, Crew crew) const;
  void forces_pass(const ModelView& model, PackedFrame& frame, Crew crew);
  void gradient_pass(const ModelView& model, PackedFrame& frame, const FrameSlopes& slopes,
                     Crew crew);
  void flush_gradient(const PackedFrame& frame);

  const Kernels& kernels_;
  Shape shape_;
  FrameState state_{};  // the crew uses its first member's
  Accumulators out_{};
  LossSums force_sums_{};
  AlignedFloats state_memory_, forces_, radial_tangents_, gradient_, scratch_;
  std::vector<double> totals_;
};

// Calls visit(first, count) for the parameters of centre type t that a frame or a batch depends on.
template <class Types, class Visit>
void for_each_touched_range(const Shape& shape, int t, const Types& neighbour_types, Visit visit) {
  visit(shape.weights(t), shape.network_size());
  for (const int u : neighbour_types) {
    visit(shape.radial_c(t, u), shape.radial.size());
    visit(shape.angular_c(t, u), shape.angular.size());
  }
}

}  // namespace nep::cpu
