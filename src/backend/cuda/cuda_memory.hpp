// Owners of CUDA resources. Every transfer is a visible call on the evaluator's one stream.
#pragma once

#include <cuda_runtime.h>
#include <spdlog/fmt/fmt.h>

#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

namespace nep::cuda {

inline void check(cudaError_t status, const char* what) {
  if (status != cudaSuccess) {
    throw std::runtime_error(
        fmt::format("CUDA failed in {}: {}", what, cudaGetErrorString(status)));
  }
}

template <auto Destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const {
    Destroy(handle);
  }
};

template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

inline cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return stream;
}

using Event = Owned<cudaEvent_t, cudaEventDestroy>;

inline Event new_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return Event(event);
}

// Queues a copy through pinned memory, so `from` is free when it returns. It waits for the GPU only
// if many earlier copies are still queued.
void copy_to_device(void* to, std::span<const std::byte> from, cudaStream_t stream);

template <class Item>
class DeviceArray {
 public:
  Item* data() const { return items_.get(); }
  std::size_t capacity() const { return capacity_; }

  // Makes room for `count` items. If that needs new memory, all of it is zero.
  Item* reserve(std::size_t count, cudaStream_t stream) {
    if (count > capacity_) {
      check(cudaStreamSynchronize(stream), "waiting to free memory");
      const std::size_t capacity = capacity_ == 0 ? count : count + count / 4;
      items_.reset();
      capacity_ = 0;
      void* memory = nullptr;
      check(cudaMalloc(&memory, capacity * sizeof(Item)), "allocating memory");
      items_.reset(static_cast<Item*>(memory));
      capacity_ = capacity;
      check(cudaMemsetAsync(memory, 0, capacity * sizeof(Item), stream), "clearing memory");
    }
    return data();
  }

  void upload_at(std::size_t first, std::span<const Item> items, cudaStream_t stream) {
    copy_to_device(data() + first, std::as_bytes(items), stream);
  }

  Item* upload(std::span<const Item> items, cudaStream_t stream) {
    reserve(items.size(), stream);
    upload_at(0, items, stream);
    return data();
  }

  void enqueue_download(std::span<Item> items, cudaStream_t stream) const {
    if (!items.empty()) {
      check(
          cudaMemcpyAsync(items.data(), data(), items.size_bytes(), cudaMemcpyDeviceToHost, stream),
          "copying from the device");
    }
  }

  void download_to(std::span<Item> items, cudaStream_t stream) const {
    enqueue_download(items, stream);
    check(cudaStreamSynchronize(stream), "a kernel, or a copy from the device");
  }

  std::vector<Item> download(std::size_t count, cudaStream_t stream) const {
    std::vector<Item> items(count);
    download_to(items, stream);
    return items;
  }

 private:
  Owned<Item*, cudaFree> items_;
  std::size_t capacity_ = 0;
};

// A copy of the start of a device array, which the host need not wait for at once.
template <class Item>
class LateDownload {
 public:
  // The earlier copy must have arrived.
  void enqueue(const DeviceArray<Item>& from, std::size_t count, cudaStream_t stream) {
    if (count > capacity_) {
      void* memory = nullptr;
      check(cudaMallocHost(&memory, 2 * count * sizeof(Item)), "allocating pinned memory");
      items_.reset(static_cast<Item*>(memory));
      capacity_ = 2 * count;
    }
    count_ = count;
    from.enqueue_download({items_.get(), count}, stream);
    check(cudaEventRecord(arrived_.get(), stream), "recording an event");
  }

  // cudaErrorNotReady until the items have arrived.
  cudaError_t status() const { return cudaEventQuery(arrived_.get()); }
  std::span<const Item> items() const { return {items_.get(), count_}; }

 private:
  Owned<Item*, cudaFreeHost> items_;
  std::size_t count_ = 0, capacity_ = 0;
  Event arrived_ = new_event();
};

}  // namespace nep::cuda
