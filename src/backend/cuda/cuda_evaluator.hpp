#pragma once

#include "src/backend/cuda/cuda_queue.hpp"
#include "src/backend/cuda/cuda_work.hpp"

namespace nep::cuda {

class CudaEvaluator final : public Evaluator {
 public:
  explicit CudaEvaluator(const Architecture& architecture);

  Geometry geometry() const override { return Geometry::bins; }
  MemoryNeeds memory_needs() const override;
  std::size_t bytes_of(const PreparedFrame& frame) const override;
  void load(std::span<const PreparedFrame> frames, Keep keep) override;
  void unload_from(int first) override { frames_.unload_from(first); }
  void set_network(const Network& network) override;
  std::vector<float> parameters() override;
  std::vector<Prediction> predict(std::span<const int> frames, bool descriptors) override;
  std::vector<LossSums> evaluate(std::span<const int> frames, const LossSettings& loss) override;
  std::unique_ptr<Gradient> make_gradient(AllReduce& ranks) override;

  // The rest is for the gradient and the optimizer.
  KernelQueue& queue() { return queue_; }
  const Launch& launch() const { return launch_; }
  const Context& context() const { return context_; }
  WorkBuffers& work() { return work_; }
  std::span<const int> types_of(int frame) const { return frames_.types_of(frame); }
  float* device_parameters() { return parameters_.data(); }
  DeviceArray<unsigned long long>& fixed_sums() { return fixed_sums_; }
  // A captured graph is stale once this has changed.
  bool rebuilds_frames() const { return some_are_rebuilt_; }
  // From the present batch's frames to its losses.
  void enqueue_forward(bool training);
  // From there to this rank's gradient, in fixed_sums().
  void enqueue_backward();

 private:
  using Build = WorkBuffers::Build;

  std::size_t run_forward(std::span<const int> frames, const LossSettings& loss);
  void enqueue_building();

  Shape shape_;
  Layout layout_;
  KernelQueue queue_;
  cudaStream_t stream_;
  Launch launch_;
  Context context_{};
  FrameTable frames_;
  WorkBuffers work_;
  DeviceArray<float> parameters_, mean_, scale_;
  DeviceArray<Cutoffs> cutoffs_;
  DeviceArray<unsigned long long> fixed_sums_;
  bool some_are_rebuilt_ = false;
  const bool never_caching_ = std::getenv("NEP_CUDA_REBUILD") != nullptr;  // for scripts/gpu-check
};

}  // namespace nep::cuda
