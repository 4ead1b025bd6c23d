#include "src/backend/cuda/cuda_gradient.hpp"

#include <thread>

#include "src/backend/cuda/cuda_optimizer.hpp"

namespace nep::cuda {

CudaGradient::CudaGradient(CudaEvaluator& evaluator, AllReduce& ranks)
    : evaluator_(evaluator), ranks_(ranks), stream_(evaluator.queue().stream()) {
  // One sum outside the graph lets NCCL make its connections, which it may not do in a capture.
  run([&] { sum_over_ranks(); });
}

Gradient::Result CudaGradient::of(const Minibatch& batch) {
  const Shape& shape = evaluator_.context().model.shape;
  const Step step{batch, {}};
  run([&] {
    evaluator_.work().upload({&step, 1}, WorkBuffers::Build::uncached);
    enqueue();
  });
  DeviceArray<unsigned long long>& on_device = evaluator_.fixed_sums();
  const std::vector<unsigned long long> fixed = on_device.download(fixed_sum_count(shape), stream_);
  check(cudaMemsetAsync(on_device.data(), 0, fixed.size() * sizeof fixed[0], stream_),
        "clearing the gradient");
  const double unit =
      fixed.back() > 0 ? NAN : 1 / fixed_point_scale(batch);  // the last counts overflows
  Result result{evaluator_.work().sums(batch.frames.size()), {}};
  for (int i = 0; i < shape.parameters(); ++i) {
    result.values.push_back(float(double(std::int64_t(fixed[i])) * unit));
  }
  return result;
}

std::unique_ptr<Optimizer> CudaGradient::make_optimizer(const std::vector<ParameterBlock>& blocks,
                                                        const std::vector<float>& state) {
  return std::make_unique<CudaOptimizer>(evaluator_, *this, blocks, state);
}

void CudaGradient::enqueue() {
  evaluator_.enqueue_forward(true);
  evaluator_.enqueue_backward();
  sum_over_ranks();
}

void CudaGradient::sum_over_ranks() {
  const Context& context = evaluator_.context();
  ranks_.enqueue_sum({context.fixed_sums, std::size_t(fixed_sum_count(context.model.shape))},
                     stream_);
  evaluator_.queue().queued(cudaSuccess, "all_reduce");
}

// Polls, so that a failed network is noticed.
void CudaGradient::run(const std::function<void()>& enqueue_all) {
  ranks_.watch([&] {
    enqueue_all();
    cudaError_t status = cudaSuccess;
    while ((status = cudaStreamQuery(stream_)) == cudaErrorNotReady) {
      ranks_.poll();
      std::this_thread::yield();
    }
    check(status, "a training step");
  });
}

}  // namespace nep::cuda
