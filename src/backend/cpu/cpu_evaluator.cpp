#include "src/backend/cpu/cpu_evaluator.hpp"

#include <numeric>

#include "src/backend/cpu/cpu_gradient.hpp"
#include "src/backend/cpu/subnormals.hpp"
#include "src/base/parallel.hpp"

namespace nep::cpu {

CpuEvaluator::CpuEvaluator(const Architecture& architecture, Purpose purpose,
                           const Kernels& kernels)
    : kernels_(kernels),
      shape_(architecture.shape()),
      packer_(architecture, purpose, kernels),
      workers_(omp_get_max_threads(), Worker(kernels, shape_)),
      transposed_(TransposedLayout{shape_}.size()) {}

MemoryNeeds CpuEvaluator::memory_needs() const {
  // The parameters, their transposed copy, the gradient, and the optimizer's averages and bases.
  constexpr double copies_of_the_parameters = 12;
  const auto threads = double(workers_.size());
  return {.for_model = double(shape_.parameters()) * sizeof(float) * copies_of_the_parameters +
                       threads * Worker::gradient_bytes(shape_),
          .per_frame = 0,
          .per_atom = 0,
          .per_step_atom = Worker::bytes_per_atom(shape_),
          .steps_frame_by_frame = true,
          .useful_window_atoms = 500 * threads};
}

void CpuEvaluator::load(std::span<const PreparedFrame> frames, Keep /*keep*/) {
  const std::size_t first = frames_.size();
  frames_.resize(first + frames.size());
  parallel_for(frames.size(), [&](std::size_t i) { frames_[first + i] = packer_.pack(frames[i]); });
}

void CpuEvaluator::unload_from(int first) {
  NEP_ASSERT(first <= std::ssize(frames_));
  frames_.resize(first);
}

void CpuEvaluator::set_network(const Network& network) {
  NEP_ASSERT(std::ssize(network.parameters) == shape_.parameters());
  parameters_ = AlignedFloats(network.parameters);
  mean_ = AlignedFloats(network.mean);
  scale_ = AlignedFloats(network.scale);
  all_transposed_ = false;
}

std::vector<Prediction> CpuEvaluator::predict(std::span<const int> frames, bool descriptors) {
  transpose_all();
  std::vector<Prediction> predictions(frames.size());
  parallel_for(frames.size(), [&](std::size_t i) {
    [[maybe_unused]] const SubnormalsAsZero mode;
    predictions[i] = own_worker().predict(model(), frame(frames[i]), descriptors);
  });
  return predictions;
}

std::vector<LossSums> CpuEvaluator::evaluate(std::span<const int> frames,
                                             const LossSettings& loss) {
  transpose_all();
  std::vector<LossSums> sums(frames.size());
  parallel_for(frames.size(), [&](std::size_t i) {
    [[maybe_unused]] const SubnormalsAsZero mode;
    sums[i] = own_worker().loss(model(), frame(frames[i]), loss, false, {&own_worker(), 1});
  });
  return sums;
}

void CpuEvaluator::transpose(int t, std::span<const int> neighbours) {
  kernels_.transpose_network(model(), t, transposed_.data());
  for (const int u : neighbours) {
    kernels_.transpose_pair(model(), t, u, transposed_.data());
  }
}

void CpuEvaluator::transpose_all() {
  std::vector<int> types(shape_.types);
  std::iota(types.begin(), types.end(), 0);
  for (int t = 0; t < shape_.types && !all_transposed_; ++t) {
    transpose(t, types);
  }
  all_transposed_ = true;
}

std::unique_ptr<Gradient> CpuEvaluator::make_gradient(AllReduce& ranks) {
  return std::make_unique<CpuGradient>(*this, ranks);
}

}  // namespace nep::cpu
