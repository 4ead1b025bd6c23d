#include "src/backend/cuda/cuda_gradient.hpp"

#include <thread>

#include "src/backend/cuda/cuda_optimizer.hpp"

namespace nep::cuda {

CudaGradient::CudaGradient(CudaEvaluator& evaluator, AllReduce& ranks)
    : evaluator_(evaluator), ranks_(ranks), stream_(evaluator.queue().stream()) {
  // One sum outside the graph lets NCCL make its connections, which it may not do in a capture.
  run([&] { enqueue_whole_sum(); });
  if (ranks.ranks() > 1 && sums_by_message(evaluator.context().model.shape)) {
    message_.emplace(evaluator, ranks);
  }
}

Gradient::Result CudaGradient::of(const Minibatch& batch) {
  const Shape& shape = evaluator_.context().model.shape;
  const Step step{batch, {}};
  run([&] {
    upload({&step, 1});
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

void CudaGradient::upload(std::span<const Step> steps) {
  evaluator_.work().upload(steps, WorkBuffers::Build::uncached);
  if (message_ && message_->plan(steps)) {
    ++message_revisions_;
    run([&] { message_->enqueue_rehearsal(); });  // another size may need other connections
  }
}

void CudaGradient::enqueue() {
  evaluator_.enqueue_forward(true);
  evaluator_.enqueue_backward();
  if (message_) {
    message_->enqueue();
  } else if (ranks_.ranks() > 1) {
    enqueue_whole_sum();
  }
}

void CudaGradient::enqueue_whole_sum() {
  const Context& context = evaluator_.context();
  ranks_.enqueue_sum({context.fixed_sums, std::size_t(fixed_sum_count(context.model.shape))},
                     stream_);
  evaluator_.queue().queued(cudaSuccess, "all_reduce");
}

// Polls, so that a failed network is noticed.
void CudaGradient::wait(const std::function<cudaError_t()>& is_ready) {
  cudaError_t status = cudaSuccess;
  while ((status = is_ready()) == cudaErrorNotReady) {
    ranks_.poll();
    std::this_thread::yield();
  }
  check(status, "a training step");
}

void CudaGradient::run(const std::function<void()>& enqueue_all) {
  ranks_.watch([&] {
    enqueue_all();
    wait([&] { return cudaStreamQuery(stream_); });
  });
}

}  // namespace nep::cuda
