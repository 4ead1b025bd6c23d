#pragma once

#include <optional>

#include "src/backend/cuda/cuda_message.hpp"

namespace nep::cuda {

class CudaGradient final : public Gradient {
 public:
  CudaGradient(CudaEvaluator& evaluator, AllReduce& ranks);

  Result of(const Minibatch& batch) override;
  std::unique_ptr<Optimizer> make_optimizer(const std::vector<ParameterBlock>& blocks,
                                            const std::vector<float>& state) override;

  // The rest is for the optimizer. This makes the first of the steps the present batch, and is
  // collective.
  void upload(std::span<const Step> steps);
  // Leaves the present batch's gradient, summed over the ranks, in the evaluator's fixed_sums().
  void enqueue();
  // A captured enqueue() is stale once this has changed.
  int revision() const { return message_revisions_ + (evaluator_.rebuilds_frames() ? 1 : 0); }
  // Waits until `is_ready` returns other than cudaErrorNotReady. Call it under AllReduce::watch().
  void wait(const std::function<cudaError_t()>& is_ready);
  AllReduce& ranks() { return ranks_; }

 private:
  void enqueue_whole_sum();
  // Calls `enqueue_all`, and waits for what it has queued.
  void run(const std::function<void()>& enqueue_all);

  CudaEvaluator& evaluator_;
  AllReduce& ranks_;
  cudaStream_t stream_;
  std::optional<GradientMessage> message_;
  int message_revisions_ = 0;
};

}  // namespace nep::cuda
