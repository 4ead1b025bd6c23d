#pragma once

#include "kernels/cuda/kernels.hpp"
#include "src/backend/cuda/cuda_memory.hpp"
#include "src/backend/prepared_frame.hpp"

namespace nep::cuda {

// The frames on the device: positions and labels for all, and room for the pairs and moments of
// those that are cached.
class FrameTable {
 public:
  struct Size {
    int atoms, types;
    PairCounts counts;
  };

  explicit FrameTable(const Layout& layout) : layout_(layout) {}

  // One allocation and one copy. The frames' pairs are then still to be counted.
  void load(std::span<const PreparedFrame> frames, cudaStream_t stream);
  // These two are about the frames of the last load().
  void set_counts(std::span<const PairCounts> counts);
  void allocate_cache(cudaStream_t stream);
  void unload_from(int first);

  int count() const { return int(sizes_.size()); }
  const Size& size_of(int frame) const { return sizes_[frame]; }
  std::span<const int> types_of(int frame) const {
    return std::span(types_).subspan(first_types_[frame], sizes_[frame].types);
  }
  const DeviceFrame* on_device() const { return device_records_.data(); }
  std::byte* cache_of(int frame) const { return caches_[frame]; }  // or null

  // The bytes of a frame's pairs and moments, and their arrays in such a piece of memory.
  std::size_t built_bytes(const Size& size) const;
  BuiltFrame built_at(const Size& size, std::byte* memory) const;
  // The same for its moments alone.
  std::size_t moment_bytes(const Size& size) const;
  Moments moments_at(const Size& size, std::byte* memory) const;

 private:
  struct Load {
    int first_frame = 0;
    DeviceArray<std::byte> frames, cache;
  };

  void upload_records(std::size_t first, cudaStream_t stream);

  Layout layout_;
  std::vector<Size> sizes_;
  std::vector<int> types_;  // frame after frame
  std::vector<std::size_t> first_types_;
  std::vector<std::byte*> caches_;
  std::vector<DeviceFrame> records_;
  DeviceArray<DeviceFrame> device_records_;
  std::vector<Load> loads_;
  Load spare_;  // the memory of the last load that was dropped, for the next
};

}  // namespace nep::cuda
