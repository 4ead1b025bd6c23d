#pragma once

#include "src/backend/cuda/cuda_frames.hpp"
#include "src/backend/optimizer.hpp"

namespace nep::cuda {

// A power of two that turns the batch's gradient into integers.
float fixed_point_scale(const Minibatch& batch);

// Owns what Work points to: the batches to come, and the room that the kernels need for them.
class WorkBuffers {
 public:
  WorkBuffers(const Shape& shape, const FrameTable& frames, const Launch& launch)
      : shape_(shape),
        frames_(frames),
        stream_(launch.stream),
        warps_(std::size_t(launch.blocks) * launch.warps_per_block) {
    work_.reserve(1, stream_);
  }

  Work* on_device() const { return work_.data(); }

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
  std::vector<float> inputs(std::size_t atoms) const;

 private:
  int place_frames(const std::vector<Batch>& batches, Build build,
                   std::vector<BatchEntry>& entries);

  Shape shape_;
  const FrameTable& frames_;
  cudaStream_t stream_;
  std::size_t warps_;  // of a grid

  DeviceArray<Work> work_;
  DeviceArray<Batch> batches_;
  DeviceArray<BatchEntry> entries_;
  DeviceArray<LossSums> sums_;
  DeviceArray<FrameTotals> totals_;
  DeviceArray<FrameSlopes> slopes_;
  DeviceArray<float> rows_;
  DeviceArray<unsigned long long> fixed_forces_;
  DeviceArray<Vec3<float>> forces_, dL_dF_;
  DeviceArray<PairCounts> pair_counts_;
  DeviceArray<DevicePair> unsorted_pairs_;
  DeviceArray<std::byte> rebuilt_;
};

}  // namespace nep::cuda
