#include "src/backend/cuda/cuda_queue.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "src/base/text.hpp"

namespace nep::cuda {

int launch_setting(const char* name, int usual, int most) {
  const char* const text = std::getenv(name);
  return int(std::clamp<std::int64_t>(text != nullptr ? parse_integer(text).value_or(usual) : usual,
                                      1, most));
}

int gpu_attribute(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  check(cudaGetDevice(&device), "cudaGetDevice");
  check(cudaDeviceGetAttribute(&value, attribute, device), "cudaDeviceGetAttribute");
  return value;
}

void KernelQueue::queued(cudaError_t status, const char* kernel) {
  check(status, kernel);
  if (times_ != nullptr) {
    check(cudaStreamSynchronize(stream()), kernel);
    (*times_)[fmt::format("kernel {}", kernel)] += std::exchange(since_kernel_, {}).seconds();
  }
}

Graph KernelQueue::capture(const std::function<void()>& enqueue) const {
  check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeThreadLocal), "starting a capture");
  std::exception_ptr fault;
  try {
    enqueue();
  } catch (...) {  // the capture must end first: while it is open, CUDA refuses most calls
    fault = std::current_exception();
  }
  cudaGraph_t captured = nullptr;
  const cudaError_t status = cudaStreamEndCapture(stream(), &captured);
  const Owned<cudaGraph_t, cudaGraphDestroy> graph(captured);
  if (fault) {
    std::rethrow_exception(fault);
  }
  check(status, "ending a capture");
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiateWithFlags(&executable, captured, 0), "instantiating a graph");
  return Graph(executable);
}

void KernelQueue::side_by_side(const std::function<void(cudaStream_t)>& beside,
                               const std::function<void()>& enqueue) const {
  check(cudaEventRecord(fork_.get(), stream()), "forking a graph");
  check(cudaStreamWaitEvent(side_stream_.get(), fork_.get(), 0), "forking a graph");
  beside(side_stream_.get());
  check(cudaEventRecord(join_.get(), side_stream_.get()), "joining a graph");
  enqueue();
  check(cudaStreamWaitEvent(stream(), join_.get(), 0), "joining a graph");
}

}  // namespace nep::cuda
