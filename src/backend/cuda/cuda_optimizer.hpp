#pragma once

#include "kernels/cuda/update.hpp"
#include "src/backend/cuda/cuda_gradient.hpp"

namespace nep::cuda {

// A step is one CUDA graph. Destroy this before the AllReduce: NCCL waits for such graphs.
class CudaOptimizer final : public Optimizer {
 public:
  CudaOptimizer(CudaEvaluator& evaluator, CudaGradient& gradient,
                const std::vector<ParameterBlock>& blocks, const std::vector<float>& state);

  std::vector<LossSums> train(std::span<const Step> steps, PhaseTimes& times) override;
  std::vector<float> state() override { return state_.download(state_size_, stream_); }
  ClipState clip_state() override;

 private:
  void enqueue_step();
  void capture_step();

  CudaEvaluator& evaluator_;
  CudaGradient& gradient_;
  cudaStream_t stream_;
  std::size_t state_size_;
  OptimizerView view_{};
  DeviceArray<ParameterBlock> blocks_;
  DeviceArray<float> values_, state_, scratch_;
  DeviceArray<std::uint8_t> touched_;
  DeviceArray<UpdateHandover> handover_;
  Graph graph_;
  bool graph_rebuilds_frames_ = false;
  // For scripts/gpu-check: runs the kernels one by one, without the graph, and books their times.
  const bool timing_kernels_ = std::getenv("NEP_CUDA_TIME_KERNELS") != nullptr;
};

}  // namespace nep::cuda
