#include "src/backend/cuda/cuda_frames.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "src/base/parallel.hpp"

namespace nep::cuda {
namespace {

std::vector<AtomRun> runs_of(const PreparedFrame& frame) {
  std::vector<AtomRun> runs;
  frame.for_each_run(max_run_atoms, [&](int first, int count, int type) {
    runs.push_back({first, count, type});
  });
  return runs;
}

std::size_t aligned(std::size_t bytes) { return (bytes + 15) / 16 * 16; }

// Lays arrays out in device memory, and fills the host's copy of it. Without those two, it only
// counts the bytes.
struct Stager {
  std::byte* host = nullptr;
  std::byte* device = nullptr;
  std::size_t bytes = 0;

  template <class Item>
  Item* put(const std::vector<Item>& items) {
    const std::size_t offset = std::exchange(bytes, bytes + aligned(items.size() * sizeof(Item)));
    if (host == nullptr) {
      return nullptr;
    }
    std::ranges::copy(std::as_bytes(std::span(items)), host + offset);
    return reinterpret_cast<Item*>(device + offset);
  }

  DeviceFrame put(const PreparedFrame& frame) {
    const BinGrid& grid = frame.bins;
    return {frame.atoms(),       int(frame.types.size()),
            put(frame.types),    put(frame.local_type),
            put(runs_of(frame)), put(frame.force_labels),
            frame.label,         {grid.axes[0], grid.axes[1], grid.axes[2]},
            put(grid.first),     put(grid.atoms),
            put(grid.place),     put(std::vector<AtomStart>(frame.atoms()))};
  }
};

}  // namespace

void FrameTable::load(std::span<const PreparedFrame> frames, cudaStream_t stream) {
  const std::size_t first = records_.size();
  std::vector<std::size_t> offsets{0};
  for (const PreparedFrame& frame : frames) {
    Stager counter;
    counter.put(frame);
    offsets.push_back(offsets.back() + counter.bytes);
    sizes_.push_back({frame.atoms(), int(frame.types.size()), int(runs_of(frame).size()), {}});
  }
  caches_.resize(sizes_.size());
  records_.resize(sizes_.size());

  Load& load = loads_.emplace_back(std::exchange(spare_, {}));
  load.first_frame = int(first);
  std::byte* const device = load.frames.reserve(offsets.back(), stream);
  std::vector<std::byte> host(offsets.back());
  parallel_for(frames.size(), [&](std::size_t i) {
    records_[first + i] = Stager{host.data() + offsets[i], device + offsets[i]}.put(frames[i]);
  });
  load.frames.upload(host, stream);
  upload_records(first, stream);
}

void FrameTable::set_counts(std::span<const PairCounts> counts) {
  for (std::size_t i = 0; i < counts.size(); ++i) {
    sizes_[loads_.back().first_frame + i].counts = counts[i];
  }
}

void FrameTable::allocate_cache(cudaStream_t stream) {
  Load& load = loads_.back();
  std::size_t bytes = 0;
  for (int frame = load.first_frame; frame < count(); ++frame) {
    bytes += built_bytes(sizes_[frame]);
  }
  std::byte* next = load.cache.reserve(bytes, stream);
  for (int frame = load.first_frame; frame < count(); ++frame) {
    caches_[frame] = std::exchange(next, next + built_bytes(sizes_[frame]));
  }
}

// In the order of BuiltFrame.
std::array<std::size_t, 4> FrameTable::built_array_bytes(const Size& size) const {
  const std::size_t slots = std::size_t(size.atoms) * size.types;
  const std::size_t angular_floats =
      size.counts.angular_slots * shape_.angular.basis * shape_.harmonics();
  return {slots * sizeof(Slot), size.counts.pairs * sizeof(DevicePair),
          aligned(slots * shape_.radial.basis * sizeof(float)),
          aligned(angular_floats * sizeof(float))};
}

std::size_t FrameTable::built_bytes(const Size& size) const {
  const std::array<std::size_t, 4> bytes = built_array_bytes(size);
  return std::reduce(bytes.begin(), bytes.end());
}

BuiltFrame FrameTable::built_at(const Size& size, std::byte* memory) const {
  std::array<std::size_t, 4> ends = built_array_bytes(size);
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  return {reinterpret_cast<Slot*>(memory), reinterpret_cast<DevicePair*>(memory + ends[0]),
          reinterpret_cast<float*>(memory + ends[1]), reinterpret_cast<float*>(memory + ends[2])};
}

void FrameTable::upload_records(std::size_t first, cudaStream_t stream) {
  first = records_.size() > device_records_.capacity() ? 0 : first;
  device_records_.reserve(records_.size(), stream);
  device_records_.upload_at(first, std::span(records_).subspan(first), stream);
}

void FrameTable::unload_from(int first) {
  for (; !loads_.empty() && loads_.back().first_frame >= first; loads_.pop_back()) {
    spare_ = std::move(loads_.back());
  }
  sizes_.resize(first);
  caches_.resize(first);
  records_.resize(first);
}

}  // namespace nep::cuda
