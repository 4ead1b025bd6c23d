#pragma once

#include "kernels/cuda/kernels.hpp"
#include "src/engine/cuda_memory.hpp"
#include "src/engine/prepared_frame.hpp"

namespace nep::cuda {

// The frames on the device. Each load() is one allocation and one copy.
class FrameTable {
 public:
  struct Size {
    int atoms, runs;
  };

  explicit FrameTable(const Shape& shape) : shape_(shape) {}

  std::size_t bytes_of(const PreparedFrame& frame) const;
  // Leaves the moments for build_moments() to fill.
  void load(std::span<const PreparedFrame> frames, cudaStream_t stream);
  void unload_from(int first);

  int count() const { return int(sizes_.size()); }
  Size size_of(int frame) const { return sizes_[frame]; }
  const DeviceFrame* on_device() const { return device_records_.data(); }

 private:
  struct Load {
    int first_frame;
    DeviceArray<std::byte> memory;
  };

  void upload_records(std::size_t first, cudaStream_t stream);

  Shape shape_;
  std::vector<Size> sizes_;
  std::vector<DeviceFrame> records_;
  DeviceArray<DeviceFrame> device_records_;
  std::vector<Load> loads_;
  DeviceArray<std::byte> spare_;  // of the last load that was dropped, for the next
};

}  // namespace nep::cuda
