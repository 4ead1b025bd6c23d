#pragma once

#include <omp.h>

#include "kernels/cpu/dispatch.hpp"
#include "src/backend/cpu/cpu_worker.hpp"

namespace nep::cpu {

// It uses as many threads as OpenMP's setting was when it was made.
class CpuEvaluator final : public Evaluator {
 public:
  CpuEvaluator(const Architecture& architecture, Purpose purpose, const Kernels& kernels);

  Geometry geometry() const override { return Geometry::pairs; }
  MemoryNeeds memory_needs() const override;
  std::size_t bytes_of(const PreparedFrame& frame) const override {
    return packer_.bytes_of(frame);
  }
  void load(std::span<const PreparedFrame> frames, Keep keep) override;
  void unload_from(int first) override;
  void set_network(const Network& network) override;
  std::vector<float> parameters() override { return parameters_.to_vector(); }
  std::vector<Prediction> predict(std::span<const int> frames, bool descriptors) override;
  std::vector<LossSums> evaluate(std::span<const int> frames, const LossSettings& loss) override;
  std::unique_ptr<Gradient> make_gradient(AllReduce& ranks) override;

  // The rest is for the gradient and the optimizer.
  const Kernels& kernels() const { return kernels_; }
  ModelView model() const {
    return {shape_, parameters_.data(), mean_.data(), scale_.data(), transposed_.data()};
  }
  PackedFrame& frame(int number) {
    NEP_ASSERT(number >= 0 && number < std::ssize(frames_));
    return frames_[number];
  }
  std::span<Worker> workers() { return workers_; }
  Worker& own_worker() { return workers_[workers_.size() == 1 ? 0 : omp_get_thread_num()]; }
  float* parameters_to_change() {
    all_transposed_ = false;
    return parameters_.data();
  }
  // Refreshes the kernels' transposed copy of what centre type t needs for these neighbours.
  void transpose(int t, std::span<const int> neighbours);

 private:
  void transpose_all();

  const Kernels& kernels_;
  Shape shape_;
  FramePacker packer_;
  std::vector<PackedFrame> frames_;
  std::vector<Worker> workers_;
  AlignedFloats parameters_, mean_, scale_, transposed_;
  bool all_transposed_ = false;
};

}  // namespace nep::cpu
