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

int multiprocessors() {
  int device = 0;
  int count = 0;
  check(cudaGetDevice(&device), "cudaGetDevice");
  check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device),
        "cudaDeviceGetAttribute");
  return count;
}

void KernelQueue::queued(cudaError_t status, const char* kernel) {
  check(status, kernel);
  if (times_ != nullptr) {
    check(cudaStreamSynchronize(stream()), kernel);
    (*times_)[fmt::format("kernel {}", kernel)] += std::exchange(since_kernel_, {}).seconds();
  }
}

}  // namespace nep::cuda
