#include "src/engine/cuda_frames.hpp"

#include <algorithm>
#include <utility>

#include "src/base/parallel.hpp"

namespace nep::cuda {
namespace {

// A frame's pairs in both directions, by slot.
struct SlotLayout {
  std::vector<Slot> slots;
  std::vector<AtomRun> runs;
  std::size_t angular_slots = 0;

  SlotLayout() = default;
  explicit SlotLayout(const PreparedFrame& frame) : slots(frame.slots()) {
    for (std::size_t p = 0; p < frame.pairs.size(); ++p) {
      const Pair& pair = frame.pairs[p];
      for (const int slot : {frame.slot(pair.i, pair.j), frame.slot(pair.j, pair.i)}) {
        slots[slot].pairs += 1;
        slots[slot].angular_pairs += p < frame.angular_pairs ? 1 : 0;
      }
    }
    int next = 0;
    for (Slot& slot : slots) {
      slot.first_pair = std::exchange(next, next + slot.pairs);
      slot.moments = slot.angular_pairs > 0 ? int(angular_slots++) : 0;
    }
    for (int atom = 0; atom < frame.atoms(); ++atom) {
      if (runs.empty() || runs.back().type != frame.type_of(atom) ||
          runs.back().count == max_run_atoms) {
        runs.push_back({atom, 0, frame.type_of(atom)});
      }
      ++runs.back().count;
    }
  }

  std::vector<DevicePair> pairs_of(const PreparedFrame& frame) const {
    std::vector<DevicePair> pairs(2 * frame.pairs.size());
    std::vector<int> filled(slots.size());
    const auto add = [&](int centre, int other, const Vec3<float>& d) {
      const int slot = frame.slot(centre, other);
      pairs[slots[slot].first_pair + filled[slot]++] = {d, other};
    };
    for (const Pair& pair : frame.pairs) {
      add(pair.i, pair.j, pair.d);
      add(pair.j, pair.i, pair.d * -1.F);
    }
    return pairs;
  }
};

std::size_t aligned(std::size_t bytes) { return (bytes + 15) / 16 * 16; }

template <class Item>
std::size_t bytes_for(const std::vector<Item>& items) {
  return aligned(items.size() * sizeof(Item));
}

// The bytes that the host fills.
std::size_t copied_bytes(const PreparedFrame& frame, const SlotLayout& layout) {
  return bytes_for(frame.types) + bytes_for(frame.local_type) + bytes_for(layout.slots) +
         2 * frame.pairs.size() * sizeof(DevicePair) + bytes_for(layout.runs) +
         bytes_for(frame.force_labels);
}

std::size_t moment_bytes(const Shape& shape, const SlotLayout& layout) {
  return aligned(sizeof(float) * (layout.slots.size() * shape.radial.basis +
                                  layout.angular_slots * shape.angular.basis * shape.harmonics()));
}

// Fills a host buffer, and says where each array will be on the device.
struct Stager {
  std::byte* host;
  std::byte* device;

  template <class Item>
  const Item* put(const std::vector<Item>& items) {
    std::ranges::copy(std::as_bytes(std::span(items)), host);
    host += bytes_for(items);
    return reinterpret_cast<const Item*>(std::exchange(device, device + bytes_for(items)));
  }
};

}  // namespace

std::size_t FrameTable::bytes_of(const PreparedFrame& frame) const {
  const SlotLayout layout(frame);
  return sizeof(DeviceFrame) + copied_bytes(frame, layout) + moment_bytes(shape_, layout);
}

void FrameTable::load(std::span<const PreparedFrame> frames, cudaStream_t stream) {
  std::vector<SlotLayout> layouts(frames.size());
  parallel_for(frames.size(), [&](std::size_t i) { layouts[i] = SlotLayout(frames[i]); });
  std::vector<std::size_t> copied{0};
  std::vector<std::size_t> moments{0};
  for (std::size_t i = 0; i < frames.size(); ++i) {
    copied.push_back(copied.back() + copied_bytes(frames[i], layouts[i]));
    moments.push_back(moments.back() + moment_bytes(shape_, layouts[i]));
    sizes_.push_back({frames[i].atoms(), int(layouts[i].runs.size())});
  }
  const std::size_t first = records_.size();
  Load& load = loads_.emplace_back(Load{int(first), std::exchange(spare_, {})});
  std::byte* const device = load.memory.reserve(copied.back() + moments.back(), stream);

  std::vector<std::byte> host(copied.back());
  records_.resize(first + frames.size());
  parallel_for(frames.size(), [&](std::size_t i) {
    const PreparedFrame& frame = frames[i];
    const SlotLayout& layout = layouts[i];
    Stager stager{host.data() + copied[i], device + copied[i]};
    auto* const radial_moments = reinterpret_cast<float*>(device + copied.back() + moments[i]);
    records_[first + i] = {frame.atoms(),
                           int(frame.types.size()),
                           stager.put(frame.types),
                           stager.put(frame.local_type),
                           stager.put(layout.slots),
                           stager.put(layout.pairs_of(frame)),
                           stager.put(layout.runs),
                           stager.put(frame.force_labels),
                           frame.label,
                           radial_moments,
                           radial_moments + layout.slots.size() * shape_.radial.basis};
  });
  load.memory.upload(host, stream);
  upload_records(first, stream);
}

void FrameTable::upload_records(std::size_t first, cudaStream_t stream) {
  first = records_.size() > device_records_.capacity() ? 0 : first;
  device_records_.reserve(records_.size(), stream);
  device_records_.upload_at(first, std::span(records_).subspan(first), stream);
}

void FrameTable::unload_from(int first) {
  for (; !loads_.empty() && loads_.back().first_frame >= first; loads_.pop_back()) {
    spare_ = std::move(loads_.back().memory);
  }
  sizes_.resize(first);
  records_.resize(first);
}

}  // namespace nep::cuda
