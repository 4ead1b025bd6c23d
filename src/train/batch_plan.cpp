#include "src/train/batch_plan.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "src/base/random.hpp"

namespace nep {
namespace {

using KeyedRow = std::pair<double, int>;

// Sorts keys that are spread over [0, limit), a few to each unit, in linear time.
std::vector<KeyedRow> sorted(const std::vector<KeyedRow>& rows, double limit) {
  std::vector<int> starts(std::size_t(limit) + 2);
  for (const KeyedRow& row : rows) {
    ++starts[std::size_t(row.first) + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<KeyedRow> result(rows.size());
  for (const KeyedRow& row : rows) {
    result[starts[std::size_t(row.first)]++] = row;
  }
  for (std::size_t i = 1; i < result.size(); ++i) {
    for (std::size_t j = i; j > 0 && result[j] < result[j - 1]; --j) {
      std::swap(result[j], result[j - 1]);
    }
  }
  return result;
}

}  // namespace

BatchPlan::BatchPlan(std::int64_t frames, int tracks, int ranks)
    : frames_(frames), tracks_(tracks), ranks_(ranks), rows_((frames + tracks - 1) / tracks) {}

// `place` counts along the frames in order of size.
int BatchPlan::track_of(std::int64_t place) const {
  const int along = int(place % tracks_);
  return place / tracks_ % 2 == 0 ? along : tracks_ - 1 - along;
}

// Whether the track has a frame in the last row.
bool BatchPlan::is_full(int track) const {
  const std::int64_t last_row = (rows_ - 1) * tracks_;
  return last_row + track_of(last_row + track) < frames_;
}

std::vector<BatchPlan::Seat> BatchPlan::deal(const std::vector<int>& atoms) const {
  std::vector<Seat> first_seat(tracks_);
  for (int rank = 0; rank < ranks_; ++rank) {
    for (int track = first_track(rank), index = 0; track < first_track(rank + 1); ++track) {
      first_seat[track] = {rank, index};
      index += int(rows_) - (is_full(track) ? 0 : 1);
    }
  }
  std::vector<std::int64_t> by_size(atoms.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::sort(by_size, {}, [&](std::int64_t i) { return std::pair(-atoms[i], i); });
  std::vector<Seat> seats(atoms.size());
  for (std::int64_t place = 0; place < frames_; ++place) {
    const Seat first = first_seat[track_of(place)];
    seats[by_size[place]] = {first.rank, first.index + int(place / tracks_)};
  }
  return seats;
}

std::vector<std::vector<int>> BatchPlan::batches(int rank, std::uint64_t seed, int epoch) const {
  std::vector<int> step_of(rows_);
  std::iota(step_of.begin(), step_of.end(), 0);
  Random{seed, std::uint64_t(epoch)}.shuffle(step_of);

  std::vector<std::vector<int>> batches(rows_);
  for (std::vector<int>& batch : batches) {
    batch.reserve(first_track(rank + 1) - first_track(rank));
  }
  std::vector<KeyedRow> order(rows_);
  for (int track = first_track(rank), first = 0; track < first_track(rank + 1); ++track) {
    // The order of size, blurred so that batches differ between epochs. Each track starts at
    // another point of it, so that the frames of neighbouring tracks span the sizes.
    Random random{seed, std::uint64_t(epoch), std::uint64_t(track)};
    const double blur = std::max(4.0, double(rows_) / 4);
    for (int row = 0; row < rows_; ++row) {
      order[row] = {row + random.uniform(0, blur), row};
    }
    order = sorted(order, double(rows_) + blur);
    const auto start = std::int64_t(std::fmod(track * std::numbers::phi, 1) * double(rows_));
    const int count = int(rows_) - (is_full(track) ? 0 : 1);
    for (std::int64_t i = 0; i < rows_; ++i) {
      if (order[i].second < count) {
        batches[step_of[(i + start) % rows_]].push_back(first + order[i].second);
      }
    }
    first += count;
  }
  return batches;
}

const std::vector<std::vector<int>>& EpochBatches::of(int epoch) {
  constexpr std::size_t groups_worth_a_thread = 10'000;
  if (epoch != epoch_) {
    present_ = next_.valid() && epoch == epoch_ + 1 ? next_.get() : draw(epoch);
    epoch_ = epoch;
    if (first_frame_.size() > groups_worth_a_thread) {
      next_ = std::async(std::launch::async, &EpochBatches::draw, this, epoch + 1);
    }
  }
  return present_;
}

std::vector<std::vector<int>> EpochBatches::draw(int epoch) const {
  std::vector<std::vector<int>> batches = plan_.batches(rank_, seed_, epoch);
  std::vector<int> frames;
  for (std::vector<int>& batch : batches) {
    frames.clear();
    for (const int group : batch) {
      for (int frame = first_frame_[group]; frame < first_frame_[group + 1]; ++frame) {
        frames.push_back(frame);
      }
    }
    batch = frames;
  }
  return batches;
}

}  // namespace nep
