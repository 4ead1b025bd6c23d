#pragma once

#include <array>

#include "src/backend/cuda/cuda_gradient.hpp"
#include "src/backend/cuda/cuda_update.hpp"

namespace nep::cuda {

// A step is one CUDA graph. Destroy this before the AllReduce: NCCL waits for such graphs.
class CudaOptimizer final : public Optimizer {
 public:
  CudaOptimizer(CudaEvaluator& evaluator, CudaGradient& gradient,
                const std::vector<ParameterBlock>& blocks, const std::vector<float>& state);

  void train(std::span<const Step> steps, const LossSink& take_losses, PhaseTimes& times) override;
  std::vector<float> state() override { return update_.state(state_size_); }
  ClipState clip_state() override;

 private:
  void enqueue(std::span<const Step> steps, PhaseTimes& times);
  void capture_step();

  CudaEvaluator& evaluator_;
  CudaGradient& gradient_;
  cudaStream_t stream_;
  std::size_t state_size_;
  DeviceUpdate update_;
  std::array<LateDownload<LossSums>, 2> losses_;  // of alternate runs of steps
  Graph graph_;
  int graph_revision_ = 0;
  // For scripts/gpu-check: runs the kernels one by one, without the graph, and books their times.
  const bool timing_kernels_ = std::getenv("NEP_CUDA_TIME_KERNELS") != nullptr;
};

}  // namespace nep::cuda
