#pragma once

#include "src/backend/cuda/cuda_frames.hpp"
#include "src/backend/optimizer.hpp"

namespace nep::cuda {

// A power of two that turns the batch's gradient into integers.
float fixed_point_scale(const Minibatch& batch);

// Owns what Work points to: the batches to come, and the room that the kernels need for them.
class WorkBuffers {
 public:
  WorkBuffers(const Layout& layout, const FrameTable& frames, cudaStream_t stream)
      : layout_(layout), frames_(frames), stream_(stream) {
    work_.reserve(1, stream_);
  }

  Work* on_device() const { return work_.data(); }
  const DeviceArray<LossSums>& sums_on_device() const { return sums_; }

  // Whose pairs and moments the kernels are to build. With `nothing`, the pairs are to be counted.
  enum class Build { nothing, uncached, all };
  struct Size {
    std::size_t entries, most_atoms;
  };
  // Makes the first of these steps the present batch.
  Size upload(std::span<const Step> steps, Build build);

  // These wait for the kernels, and return their results for the first entries or atoms.
  std::vector<PairCounts> pair_counts(std::size_t entries) const {
    return pair_counts_.download(entries, stream_);
  }
  std::vector<LossSums> sums(std::size_t entries) const { return sums_.download(entries, stream_); }
  std::vector<FrameTotals> totals(std::size_t entries) const {
    return totals_.download(entries, stream_);
  }
  std::vector<Vec3<float>> forces(std::size_t atoms) const {
    return forces_.download(atoms, stream_);
  }
  std::vector<float> inputs(std::size_t atoms, int descriptors) const;

 private:
  void place_frames(const std::vector<Batch>& batches, Build build,
                    std::vector<BatchEntry>& entries);

  Layout layout_;
  const FrameTable& frames_;
  cudaStream_t stream_;

  DeviceArray<Work> work_;
  DeviceArray<Batch> batches_;
  DeviceArray<BatchEntry> entries_;
  DeviceArray<LossSums> sums_;
  DeviceArray<FrameTotals> totals_;
  DeviceArray<FrameSlopes> slopes_;
  DeviceArray<float> rows_, energies_;
  DeviceArray<unsigned long long> fixed_forces_;
  DeviceArray<Vec3<float>> forces_;
  DeviceArray<ForceSlope> dL_dF_;
  DeviceArray<TileRecord> tiles_;
  DeviceArray<PairTotals> pair_totals_;
  DeviceArray<PairCounts> pair_counts_;
  DeviceArray<std::byte> by_batch_;  // what place_frames() shares out
};

}  // namespace nep::cuda
