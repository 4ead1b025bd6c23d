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
      state_size_(state.size()) {
  const Shape& shape = evaluator.context().model.shape;
  const int launch_blocks = 2 * multiprocessors();
  int scratch_floats = 0;
  for (const ParameterBlock& block : blocks) {
    scratch_floats = std::max(scratch_floats, block.scratch_size());
  }
  view_ = {.blocks = blocks_.upload(blocks, stream_),
           .blocks_of_scope = {},
           .parameters = evaluator.device_parameters(),
           .gradient = values_.reserve(shape.parameters(), stream_),
           .state = state_.upload(state, stream_),
           .touched = touched_.reserve(std::size_t(shape.types) * shape.types, stream_),
           .handover = handover_.reserve(1, stream_),
           .scratch = scratch_.reserve(std::size_t(scratch_floats) * launch_blocks, stream_),
           .scratch_floats = scratch_floats,
           .launch_blocks = launch_blocks,
           .launch_threads = 32 * launch_setting("NEP_CUDA_UPDATE_WARPS", 16, 16)};
  for (const ParameterBlock& block : blocks) {
    ++view_.blocks_of_scope[int(block.scope)];
  }
}

ClipState CudaOptimizer::clip_state() {
  ClipState state{};
  std::memcpy(&state, state_.download(sizeof state / sizeof(float), stream_).data(), sizeof state);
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
        enqueue_step();
        evaluator_.queue().time_kernels(nullptr);
      } else {
        check(cudaGraphLaunch(graph_.get(), stream_), "launching a step");
      }
    }
  });
  return evaluator_.work().sums(entries);
}

void CudaOptimizer::enqueue_step() {
  gradient_.enqueue();
  evaluator_.queue().queued(update(evaluator_.launch(), evaluator_.context(), view_), "update");
}

void CudaOptimizer::capture_step() {
  graph_ = evaluator_.queue().capture([&] { enqueue_step(); });
  graph_rebuilds_frames_ = evaluator_.rebuilds_frames();
}

}  // namespace nep::cuda
