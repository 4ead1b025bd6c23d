#include "src/backend/cuda/cuda_memory.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>

namespace nep::cuda {
namespace {

// Pinned slots that are used in turn. CUDA may read the source of a queued copy at any time until
// the copy has run, so an event tells when each slot is free again.
class StagingRing {
 public:
  StagingRing() {
    void* memory = nullptr;
    check(cudaMallocHost(&memory, slots * slot_bytes), "allocating pinned memory");
    memory_.reset(static_cast<std::byte*>(memory));
    std::ranges::generate(copied_, new_event);
  }

  void copy(std::byte* to, std::span<const std::byte> from, cudaStream_t stream) {
    const std::scoped_lock lock(mutex_);
    for (std::size_t done = 0; done < from.size(); done += slot_bytes) {
      const std::size_t bytes = std::min(slot_bytes, from.size() - done);
      const std::size_t slot = uses_++ % slots;
      std::byte* const staged = memory_.get() + slot * slot_bytes;
      check(cudaEventSynchronize(copied_[slot].get()), "a kernel, or a copy to the device");
      std::memcpy(staged, from.data() + done, bytes);
      check(cudaMemcpyAsync(to + done, staged, bytes, cudaMemcpyHostToDevice, stream),
            "copying to the device");
      check(cudaEventRecord(copied_[slot].get(), stream), "recording an event");
    }
  }

 private:
  static constexpr std::size_t slots = 16;
  static constexpr std::size_t slot_bytes = std::size_t(512) << 10U;

  std::mutex mutex_;
  Owned<std::byte*, cudaFreeHost> memory_;
  std::array<Event, slots> copied_;
  std::size_t uses_ = 0;
};

}  // namespace

void copy_to_device(void* to, std::span<const std::byte> from, cudaStream_t stream) {
  // A process has one GPU. The ring is never destroyed, since CUDA may be gone by then.
  static auto& ring = *new StagingRing;
  ring.copy(static_cast<std::byte*>(to), from, stream);
}

}  // namespace nep::cuda
