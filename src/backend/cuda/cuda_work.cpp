#include "src/backend/cuda/cuda_work.hpp"

#include <cmath>
#include <utility>

namespace nep::cuda {

float fixed_point_scale(const Minibatch& batch) {
  constexpr int fraction_bits = 26;  // below one atom's share of the gradient
  return std::ldexp(1.F, fraction_bits - std::clamp(std::ilogb(batch.gradient_unit), -90, 90));
}

// Tells each entry where its pairs and moments are, and its scratch. The frames of a batch share
// one buffer for all that is not cached.
void WorkBuffers::place_frames(const std::vector<Batch>& batches, Build build,
                               std::vector<BatchEntry>& entries) {
  // A frame that is built for the cache is in no step yet, and needs no scratch.
  const auto scratch_bytes = [&](const FrameTable::Size& size) {
    return build == Build::all ? 0 : frames_.moment_bytes(size);
  };
  std::vector<std::size_t> offsets(entries.size());
  std::size_t most_bytes = 0;
  for (const Batch& batch : batches) {
    std::size_t bytes = 0;
    for (int i = batch.first_entry; i < batch.first_entry + batch.entries; ++i) {
      const FrameTable::Size& size = frames_.size_of(entries[i].frame);
      const bool is_cached = frames_.cache_of(entries[i].frame) != nullptr;
      offsets[i] = bytes;
      bytes += scratch_bytes(size) + (is_cached ? 0 : frames_.built_bytes(size));
    }
    most_bytes = std::max(most_bytes, bytes);
  }
  std::byte* const shared = by_batch_.reserve(most_bytes, stream_);

  for (std::size_t i = 0; i < entries.size(); ++i) {
    BatchEntry& entry = entries[i];
    const FrameTable::Size& size = frames_.size_of(entry.frame);
    std::byte* const cache = frames_.cache_of(entry.frame);
    std::byte* const own = shared + offsets[i];
    entry.scratch = build == Build::all ? Moments{} : frames_.moments_at(size, own);
    entry.built = frames_.built_at(size, cache != nullptr ? cache : own + scratch_bytes(size));
    entry.to_build = build == Build::all || cache == nullptr;
  }
}

WorkBuffers::Size WorkBuffers::upload(std::span<const Step> steps, Build build) {
  std::vector<Batch> batches;
  std::vector<BatchEntry> entries;
  std::size_t atoms = 0;
  std::size_t tiles = 0;
  for (const Step& step : steps) {
    Batch& batch = batches.emplace_back(Batch{int(entries.size()), int(step.frames.size()), 0, 0,
                                              step.loss, step.update, fixed_point_scale(step)});
    for (const int frame : step.frames) {
      const int count = frames_.size_of(frame).atoms;
      entries.push_back({frame, count, batch.atoms, batch.tiles, false, {}, {}});
      batch.atoms += count;
      batch.tiles += layout_.tiles_of(count);
    }
    atoms = std::max<std::size_t>(atoms, batch.atoms);
    tiles = std::max<std::size_t>(tiles, batch.tiles);
  }
  if (build == Build::nothing) {
    pair_counts_.upload(std::vector<PairCounts>(entries.size()), stream_);
  } else {
    place_frames(batches, build, entries);
  }
  if (build != Build::uncached) {  // only a step needs room for its atoms
    atoms = tiles = 0;
  }

  const Work work{.frames = frames_.on_device(),
                  .batches = batches_.upload(batches, stream_),
                  .entries = entries_.upload(entries, stream_),
                  .batch = 0,
                  .sums = sums_.reserve(entries.size(), stream_),
                  .totals = totals_.reserve(entries.size(), stream_),
                  .slopes = slopes_.reserve(entries.size(), stream_),
                  .pair_counts = pair_counts_.data(),
                  .rows = rows_.reserve(atoms * layout_.row.size, stream_),
                  .energies = energies_.reserve(atoms, stream_),
                  .fixed_forces = fixed_forces_.reserve(4 * atoms, stream_),
                  .forces = forces_.reserve(atoms, stream_),
                  .dL_dF = dL_dF_.reserve(atoms, stream_),
                  .tiles = tiles_.reserve(tiles, stream_),
                  .pair_totals = pair_totals_.reserve(tiles * tile_warps, stream_),
                  .stored_tiles = 0};
  work_.upload({&work, 1}, stream_);
  return {entries.size(), atoms};
}

std::vector<float> WorkBuffers::inputs(std::size_t atoms, int descriptors) const {
  std::vector<float> inputs(atoms * descriptors);
  if (atoms > 0) {
    const AtomRow& row = layout_.row;
    const std::size_t width = descriptors * sizeof(float);
    check(
        cudaMemcpy2DAsync(inputs.data(), width, rows_.data() + row.inputs, row.size * sizeof(float),
                          width, atoms, cudaMemcpyDeviceToHost, stream_),
        "copying the descriptors");
    check(cudaStreamSynchronize(stream_), "copying the descriptors");
  }
  return inputs;
}

}  // namespace nep::cuda
