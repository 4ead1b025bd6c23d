#pragma once

#include "kernels/cuda/message.hpp"
#include "src/backend/cuda/cuda_evaluator.hpp"

namespace nep::cuda {

// Owns what MessageView points to, and knows what the messages of the coming steps hold.
class GradientMessage {
 public:
  GradientMessage(CudaEvaluator& evaluator, AllReduce& ranks);

  // Collective. For the steps that WorkBuffers::upload() takes. Returns whether the message has
  // grown or moved, which makes a captured graph stale.
  bool plan(std::span<const Step> steps);
  // Sums the present batch's gradient over the ranks, in the evaluator's fixed_sums().
  void enqueue();
  // The same exchanges, with no effect.
  void enqueue_rehearsal();

 private:
  void enqueue_sum();
  void enqueue_gather();

  CudaEvaluator& evaluator_;
  AllReduce& ranks_;
  KernelQueue& queue_;
  MessageView view_;
  DeviceArray<std::uint16_t> contents_;
  DeviceArray<unsigned long long> sums_;
  DeviceArray<std::uint8_t> short_sums_;
};

}  // namespace nep::cuda
