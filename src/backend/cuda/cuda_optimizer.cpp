#include "src/backend/cuda/cuda_optimizer.hpp"

#include <algorithm>
#include <cstring>

namespace nep::cuda {

CudaOptimizer::CudaOptimizer(CudaEvaluator& evaluator, CudaGradient& gradient,
                             const std::vector<ParameterBlock>& blocks,
                             const std::vector<float>& state)
    : evaluator_(evaluator),
      gradient_(gradient),
      stream_(evaluator.queue().stream()),
      state_size_(state.size()),
      update_(evaluator, blocks, state, halted_.reserve(1, stream_)) {}

ClipState CudaOptimizer::clip_state() {
  ClipState state{};
  std::memcpy(&state, update_.state(sizeof state / sizeof(float)).data(), sizeof state);
  return state;
}

// The host queues all the steps, and waits once.
std::vector<LossSums> CudaOptimizer::train(std::span<const Step> steps, PhaseTimes& times) {
  std::size_t entries = 0;
  gradient_.run([&] {
    entries = evaluator_.work().upload(steps, WorkBuffers::Build::uncached).entries;
    if (!timing_kernels_ && (!graph_ || graph_rebuilds_frames_ != evaluator_.rebuilds_frames())) {
      capture_step();
    }
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (timing_kernels_) {
        evaluator_.queue().time_kernels(&times);
        update_.enqueue_refresh(stream_);
        gradient_.enqueue();
        update_.enqueue();
        evaluator_.queue().time_kernels(nullptr);
      } else {
        check(cudaGraphLaunch(graph_.get(), stream_), "launching a step");
      }
    }
    update_.enqueue_refresh(stream_);
  });
  return evaluator_.work().sums(entries);
}

void CudaOptimizer::enqueue_step() {
  evaluator_.queue().side_by_side([&](cudaStream_t side) { update_.enqueue_refresh(side); },
                                  [&] { gradient_.enqueue(); });
  update_.enqueue();
}

void CudaOptimizer::capture_step() {
  graph_ = evaluator_.queue().capture([&] { enqueue_step(); });
  graph_rebuilds_frames_ = evaluator_.rebuilds_frames();
}

}  // namespace nep::cuda
