// Which frames form each batch. The frames, sorted by size, are dealt back and forth into as many
// tracks as the global batch has frames, and a step takes one frame from each track. A rank owns a
// block of tracks. So the batches depend on the global batch and the seed, and not on the ranks.
#pragma once

#include <cstdint>
#include <future>
#include <span>
#include <vector>

namespace nep {

class BatchPlan {
 public:
  BatchPlan(std::int64_t frames, int tracks, int ranks);

  std::int64_t steps_per_epoch() const { return rows_; }

  struct Seat {
    int rank;
    int index;  // among that rank's frames
  };
  // Where each frame goes, given the sizes of all frames.
  std::vector<Seat> deal(const std::vector<int>& atoms) const;

  // The frames of one rank in each step of an epoch. Every frame occurs once.
  std::vector<std::vector<int>> batches(int rank, std::uint64_t seed, int epoch) const;

 private:
  int track_of(std::int64_t place) const;
  int first_track(int rank) const { return int(std::int64_t(tracks_) * rank / ranks_); }
  bool is_full(int track) const;

  std::int64_t frames_;
  int tracks_, ranks_;
  std::int64_t rows_;
};

// One rank's batches, epoch after epoch. With many frames, another thread draws the next epoch's
// while this one is trained, so that a GPU does not wait for them.
class EpochBatches {
 public:
  // The plan deals groups of frames, and this rank's group g is the frames from first_frame[g] up
  // to first_frame[g + 1]. That array must outlive this.
  EpochBatches(const BatchPlan& plan, int rank, std::uint64_t seed,
               std::span<const int> first_frame)
      : plan_(plan), rank_(rank), seed_(seed), first_frame_(first_frame) {}
  EpochBatches(const EpochBatches&) = delete;
  EpochBatches& operator=(const EpochBatches&) = delete;

  // The frames of each step. They stay valid until another epoch is asked for.
  const std::vector<std::vector<int>>& of(int epoch);

 private:
  std::vector<std::vector<int>> draw(int epoch) const;

  BatchPlan plan_;
  int rank_;
  std::uint64_t seed_;
  std::span<const int> first_frame_;
  int epoch_ = -1;
  std::vector<std::vector<int>> present_;
  std::future<std::vector<std::vector<int>>> next_;  // the last, so that its thread ends first
};

}  // namespace nep
