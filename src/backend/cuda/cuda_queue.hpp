#pragma once

#include <functional>

#include "src/backend/cuda/cuda_memory.hpp"
#include "src/base/stopwatch.hpp"

namespace nep::cuda {

// scripts/gpu-check sweeps the launch shapes through variables of the environment.
int launch_setting(const char* name, int usual, int most);

// Of the present GPU.
int gpu_attribute(cudaDeviceAttr attribute);
inline int multiprocessors() { return gpu_attribute(cudaDevAttrMultiProcessorCount); }

using Graph = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

// The stream that an evaluator, its gradient and its optimizer share.
class KernelQueue {
 public:
  cudaStream_t stream() const { return stream_.get(); }

  // Checks a launch. While kernels are timed, it also waits for it and books its time.
  void queued(cudaError_t status, const char* kernel);
  // Null ends the timing.
  void time_kernels(PhaseTimes* times) {
    times_ = times;
    since_kernel_ = {};
  }

  // Turns what `enqueue` queues into a graph, without running it.
  Graph capture(const std::function<void()>& enqueue) const;
  // In a capture: what `beside` queues on the stream that it is given may run while what `enqueue`
  // queues on this one does. What follows waits for both.
  void side_by_side(const std::function<void(cudaStream_t)>& beside,
                    const std::function<void()>& enqueue) const;

 private:
  Owned<cudaStream_t, cudaStreamDestroy> stream_{new_stream()};
  Owned<cudaStream_t, cudaStreamDestroy> side_stream_{new_stream()};
  Event fork_ = new_event(), join_ = new_event();
  PhaseTimes* times_ = nullptr;
  Stopwatch since_kernel_;
};

}  // namespace nep::cuda
