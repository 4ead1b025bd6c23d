#include "src/backend/cuda/cuda_work.hpp"

#include <cmath>
#include <utility>

namespace nep::cuda {

float fixed_point_scale(const Minibatch& batch) {
  constexpr int fraction_bits = 26;  // below one atom's share of the gradient
  return std::ldexp(1.F, fraction_bits - std::clamp(std::ilogb(batch.gradient_unit), -90, 90));
}

// Tells each entry where its pairs and moments are. Those that are not cached share one buffer,
// batch after batch. Returns the most neighbours of an atom that is to be built.
int WorkBuffers::place_frames(const std::vector<Batch>& batches, Build build,
                              std::vector<BatchEntry>& entries) {
  std::vector<std::size_t> offsets(entries.size());
  std::size_t most_bytes = 0;
  for (const Batch& batch : batches) {
    std::size_t bytes = 0;
    for (int i = batch.first_entry; i < batch.first_entry + batch.entries; ++i) {
      if (const int frame = entries[i].frame; frames_.cache_of(frame) == nullptr) {
        offsets[i] = std::exchange(bytes, bytes + frames_.built_bytes(frames_.size_of(frame)));
      }
    }
    most_bytes = std::max(most_bytes, bytes);
  }
  std::byte* const shared = rebuilt_.reserve(most_bytes, stream_);

  int most_neighbours = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    BatchEntry& entry = entries[i];
    const FrameTable::Size& size = frames_.size_of(entry.frame);
    std::byte* const cache = frames_.cache_of(entry.frame);
    entry.built = frames_.built_at(size, cache != nullptr ? cache : shared + offsets[i]);
    entry.to_build = build == Build::all || cache == nullptr;
    most_neighbours = std::max(most_neighbours, entry.to_build ? size.counts.most_neighbours : 0);
  }
  return most_neighbours;
}

WorkBuffers::Size WorkBuffers::upload(std::span<const Step> steps, Build build) {
  std::vector<Batch> batches;
  std::vector<BatchEntry> entries;
  std::size_t atoms = 0;
  for (const Step& step : steps) {
    Batch& batch = batches.emplace_back(Batch{int(entries.size()), int(step.frames.size()), 0, 0,
                                              step.loss, step.update, fixed_point_scale(step)});
    for (const int frame : step.frames) {
      entries.push_back({frame, batch.atoms, batch.runs, false, {}});
      batch.atoms += frames_.size_of(frame).atoms;
      batch.runs += frames_.size_of(frame).runs;
    }
    atoms = std::max<std::size_t>(atoms, batch.atoms);
  }
  const int neighbours = build == Build::nothing ? 0 : place_frames(batches, build, entries);

  const Work work{frames_.on_device(),
                  batches_.upload(batches, stream_),
                  entries_.upload(entries, stream_),
                  0,
                  sums_.reserve(entries.size(), stream_),
                  totals_.reserve(entries.size(), stream_),
                  slopes_.reserve(entries.size(), stream_),
                  rows_.reserve(atoms * AtomRow(shape_).size, stream_),
                  fixed_forces_.reserve(4 * atoms, stream_),
                  forces_.reserve(atoms, stream_),
                  dL_dF_.reserve(atoms, stream_),
                  build == Build::nothing
                      ? pair_counts_.upload(std::vector<PairCounts>(entries.size()), stream_)
                      : nullptr,
                  unsorted_pairs_.reserve(warps_ * neighbours, stream_),
                  neighbours};
  work_.upload({&work, 1}, stream_);
  return {entries.size(), atoms};
}

std::vector<float> WorkBuffers::inputs(std::size_t atoms) const {
  std::vector<float> inputs(atoms * shape_.descriptors);
  if (atoms > 0) {
    const AtomRow row(shape_);
    const std::size_t width = shape_.descriptors * sizeof(float);
    check(
        cudaMemcpy2DAsync(inputs.data(), width, rows_.data() + row.inputs, row.size * sizeof(float),
                          width, atoms, cudaMemcpyDeviceToHost, stream_),
        "copying the descriptors");
    check(cudaStreamSynchronize(stream_), "copying the descriptors");
  }
  return inputs;
}

}  // namespace nep::cuda
