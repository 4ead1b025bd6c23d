#include "src/backend/cuda/cuda_optimizer.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace nep::cuda {
namespace {

// Cuts the steps into runs, alike on all ranks. The GPU waits while the host prepares the first run
// and takes the last one's losses, so those are short. The others are long, to save on copies.
std::vector<std::span<const Step>> cut_into_runs(std::span<const Step> steps, AllReduce& ranks) {
  constexpr double shortest_frames = 256;  // of a rank
  constexpr std::size_t longest_to_shortest = 32;
  auto frames = double(frames_in(steps));
  ranks.sum({&frames, 1});
  const auto shortest = std::size_t(
      std::ceil(shortest_frames * ranks.ranks() * double(steps.size()) / std::max(frames, 1.0)));
  std::vector<std::span<const Step>> runs;
  for (std::size_t done = 0; done < steps.size(); done += runs.back().size()) {
    const std::size_t left = steps.size() - done;
    const std::size_t count =
        std::clamp(std::min(done, left) / 2, shortest, longest_to_shortest * shortest);
    runs.push_back(steps.subspan(done, std::min(count, left)));
  }
  return runs;
}

}  // namespace

CudaOptimizer::CudaOptimizer(CudaEvaluator& evaluator, CudaGradient& gradient,
                             const std::vector<ParameterBlock>& blocks,
                             const std::vector<float>& state)
    : evaluator_(evaluator),
      gradient_(gradient),
      stream_(evaluator.queue().stream()),
      state_size_(state.size()),
      update_(evaluator, blocks, state) {}

ClipState CudaOptimizer::clip_state() {
  ClipState state{};
  std::memcpy(&state, update_.state(sizeof state / sizeof(float)).data(), sizeof state);
  return state;
}

// While the GPU takes one run of steps, the host queues the next and takes the last one's losses.
void CudaOptimizer::train(std::span<const Step> steps, const LossSink& take_losses,
                          PhaseTimes& times) {
  gradient_.ranks().watch([&] {
    const std::vector<std::span<const Step>> runs = cut_into_runs(steps, gradient_.ranks());
    for (std::size_t run = 0; run <= runs.size(); ++run) {
      if (run < runs.size()) {
        enqueue(runs[run], times);
        losses_[run % 2].enqueue(evaluator_.work().sums_on_device(), frames_in(runs[run]), stream_);
      } else {
        update_.enqueue_refresh(stream_);
      }
      if (run > 0) {
        const LateDownload<LossSums>& earlier = losses_[(run - 1) % 2];
        gradient_.wait([&] { return earlier.status(); });
        take_losses(earlier.items());
      }
    }
  });
}

void CudaOptimizer::enqueue(std::span<const Step> steps, PhaseTimes& times) {
  gradient_.upload(steps);
  if (!timing_kernels_ && (!graph_ || graph_revision_ != gradient_.revision())) {
    capture_step();
  }
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (timing_kernels_) {
      evaluator_.queue().time_kernels(&times);
      gradient_.enqueue();
      update_.enqueue();
      update_.enqueue_refresh(stream_);
      evaluator_.queue().time_kernels(nullptr);
    } else {
      check(cudaGraphLaunch(graph_.get(), stream_), "launching a step");
    }
  }
}

// The refresh is the one that the step before has left to do.
void CudaOptimizer::capture_step() {
  KernelQueue& queue = evaluator_.queue();
  graph_ = queue.capture([&] {
    queue.side_by_side([&](cudaStream_t side) { update_.enqueue_refresh(side); },
                       [&] { gradient_.enqueue(); });
    update_.enqueue();
  });
  graph_revision_ = gradient_.revision();
}

}  // namespace nep::cuda
