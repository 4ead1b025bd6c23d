#pragma once

#include "src/backend/cuda/cuda_gradient.hpp"
#include "src/backend/cuda/cuda_update.hpp"

namespace nep::cuda {

// A step is one CUDA graph. Destroy this before the AllReduce: NCCL waits for such graphs.
class CudaOptimizer final : public Optimizer {
 public:
  CudaOptimizer(CudaEvaluator& evaluator, CudaGradient& gradient,
                const std::vector<ParameterBlock>& blocks, const std::vector<float>& state);

  std::vector<LossSums> train(std::span<const Step> steps, PhaseTimes& times) override;
  std::vector<float> state() override { return update_.state(state_size_); }
  ClipState clip_state() override;

 private:
  void enqueue_step();
  void capture_step();

  CudaEvaluator& evaluator_;
  CudaGradient& gradient_;
  cudaStream_t stream_;
  std::size_t state_size_;
  DeviceArray<int> halted_;
  DeviceUpdate update_;
  Graph graph_;
  bool graph_rebuilds_frames_ = false;
  // For scripts/gpu-check: runs the kernels one by one, without the graph, and books their times.
  const bool timing_kernels_ = std::getenv("NEP_CUDA_TIME_KERNELS") != nullptr;
};

}  // namespace nep::cuda
