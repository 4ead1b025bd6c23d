#pragma once

#include "src/backend/cuda/cuda_evaluator.hpp"

namespace nep::cuda {

class CudaGradient final : public Gradient {
 public:
  CudaGradient(CudaEvaluator& evaluator, AllReduce& ranks);

  Result of(const Minibatch& batch) override;
  std::unique_ptr<Optimizer> make_optimizer(const std::vector<ParameterBlock>& blocks,
                                            const std::vector<float>& state) override;

  // The rest is for the optimizer. This leaves the present batch's gradient, summed over the
  // ranks, in the evaluator's fixed_sums().
  void enqueue();
  // Calls `enqueue_all`, and waits for what it has queued.
  void run(const std::function<void()>& enqueue_all);

 private:
  void sum_over_ranks();

  CudaEvaluator& evaluator_;
  AllReduce& ranks_;
  cudaStream_t stream_;
};

}  // namespace nep::cuda
