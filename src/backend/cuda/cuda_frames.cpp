#include "src/backend/cuda/cuda_frames.hpp"

#include <algorithm>
#include <utility>

#include "src/base/elements.hpp"
#include "src/base/parallel.hpp"

namespace nep::cuda {
namespace {

static_assert(element_count <= max_types);

std::vector<FrameTile> tiles_of(const PreparedFrame& frame, const Layout& layout) {
  std::vector<FrameTile> tiles(layout.tiles_of(frame.atoms()));
  for (int atom = frame.atoms() - 1; atom >= 0; --atom) {
    FrameTile& tile = tiles[atom / layout.tile_atoms];
    const int a = atom % layout.tile_atoms;
    const bool run_goes_on = a + 1 < layout.tile_atoms && atom + 1 < frame.atoms() &&
                             frame.local_type[atom + 1] == frame.local_type[atom];
    tile.type[a] = frame.type_of(atom);
    tile.local_type[a] = frame.local_type[atom];
    tile.run_end[a] = run_goes_on ? tile.run_end[a + 1] : std::uint8_t(a + 1);
  }
  return tiles;
}

std::size_t slots_of(const FrameTable::Size& size) { return std::size_t(size.atoms) * size.types; }

// Returns the next items of a piece of memory, and moves past them.
template <class Item>
Item* take(std::byte*& memory, std::size_t count) {
  return reinterpret_cast<Item*>(std::exchange(memory, memory + count * sizeof(Item)));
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

  DeviceFrame put(const PreparedFrame& frame, const Layout& layout) {
    const BinGrid& grid = frame.bins;
    return {.atoms = frame.atoms(),
            .types = int(frame.types.size()),
            .type = put(std::vector<std::uint8_t>(frame.types.begin(), frame.types.end())),
            .tiles = put(tiles_of(frame, layout)),
            .slot_counts = put(std::vector<SlotCount>(frame.slots())),
            .force_labels = put(frame.force_labels),
            .label = frame.label,
            .axes = {grid.axes[0], grid.axes[1], grid.axes[2]},
            .first_in_bin = put(grid.first),
            .binned = put(grid.atoms),
            .binned_place = put(grid.place)};
  }
};

}  // namespace

void FrameTable::load(std::span<const PreparedFrame> frames, cudaStream_t stream) {
  const std::size_t first = records_.size();
  std::vector<std::size_t> offsets{0};
  for (const PreparedFrame& frame : frames) {
    Stager counter;
    counter.put(frame, layout_);
    offsets.push_back(offsets.back() + counter.bytes);
    first_types_.push_back(types_.size());
    types_.insert(types_.end(), frame.types.begin(), frame.types.end());
    sizes_.push_back({frame.atoms(), int(frame.types.size()), {}});
  }
  caches_.resize(sizes_.size());
  records_.resize(sizes_.size());

  Load& load = loads_.emplace_back(std::exchange(spare_, {}));
  load.first_frame = int(first);
  std::byte* const device = load.frames.reserve(offsets.back(), stream);
  std::vector<std::byte> host(offsets.back());
  parallel_for(frames.size(), [&](std::size_t i) {
    records_[first + i] =
        Stager{host.data() + offsets[i], device + offsets[i]}.put(frames[i], layout_);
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

std::size_t FrameTable::built_bytes(const Size& size) const {
  return slots_of(size) * sizeof(Slot) + size.counts.angular_slots * sizeof(AngularSlot) +
         size.counts.pairs * sizeof(DevicePair) + moment_bytes(size);
}

BuiltFrame FrameTable::built_at(const Size& size, std::byte* memory) const {
  return {.slots = take<Slot>(memory, slots_of(size)),
          .angular_slots = take<AngularSlot>(memory, size.counts.angular_slots),
          .pairs = take<DevicePair>(memory, size.counts.pairs),
          .moments = moments_at(size, memory)};
}

std::size_t FrameTable::moment_bytes(const Size& size) const {
  return sizeof(float) *
         (slots_of(size) * layout_.radial_width + size.counts.angular_slots * layout_.angular_size);
}

Moments FrameTable::moments_at(const Size& size, std::byte* memory) const {
  return {.radial = take<float>(memory, slots_of(size) * layout_.radial_width),
          .angular = take<float>(memory, size.counts.angular_slots * layout_.angular_size)};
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
  types_.resize(first < count() ? first_types_[first] : types_.size());
  first_types_.resize(first);
  sizes_.resize(first);
  caches_.resize(first);
  records_.resize(first);
}

}  // namespace nep::cuda
