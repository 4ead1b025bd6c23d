#include "src/prepare/dealing.hpp"

#include <algorithm>

#include "src/parallel/file_shard.hpp"
#include "src/train/batch_plan.hpp"

namespace nep {
namespace {

// Of all ranks, in the order of their keys.
struct GroupSizes {
  std::vector<std::int64_t> keys;
  std::vector<int> atoms;
};

GroupSizes gather_groups(const World& world, const std::vector<Frame>& frames,
                         const GroupKey& group_of) {
  struct Member {
    std::int64_t key;
    int atoms;
  };
  std::vector<Member> members(frames.size());
  std::ranges::transform(frames, members.begin(), [&](const Frame& frame) {
    return Member{group_of(frame), frame.atoms()};
  });
  members = world.gather_items(members);
  std::ranges::sort(members, {}, &Member::key);
  GroupSizes groups;
  for (const auto& [key, atoms] : members) {
    if (groups.keys.empty() || groups.keys.back() != key) {
      groups.keys.push_back(key);
      groups.atoms.push_back(0);
    }
    groups.atoms.back() += atoms;
  }
  return groups;
}

}  // namespace

DealtFrames deal_frames(const World& world, std::vector<Frame> frames, const GroupKey& group_of,
                        int global_batch) {
  const GroupSizes all = gather_groups(world, frames, group_of);
  const std::vector<BatchPlan::Seat> seats =
      BatchPlan(std::ssize(all.keys), global_batch, world.size()).deal(all.atoms);
  const auto seat_of = [&](const Frame& frame) {
    return seats[std::ranges::lower_bound(all.keys, group_of(frame)) - all.keys.begin()];
  };
  std::vector<int> owners(frames.size());
  std::ranges::transform(frames, owners.begin(),
                         [&](const Frame& frame) { return seat_of(frame).rank; });
  std::vector<Frame> arrived = send_to_owners(world, std::move(frames), owners);

  struct Arrival {
    int seat;
    std::int64_t place_in_files;
    std::size_t index;
  };
  std::vector<Arrival> order(arrived.size());
  for (std::size_t i = 0; i < arrived.size(); ++i) {
    order[i] = {seat_of(arrived[i]).index, own_group(arrived[i]), i};
  }
  std::ranges::sort(order, {},
                    [](const Arrival& a) { return std::pair(a.seat, a.place_in_files); });
  DealtFrames dealt{{}, {std::ssize(all.keys)}};
  dealt.frames.reserve(arrived.size());
  for (const Arrival& arrival : order) {
    dealt.frames.push_back(std::move(arrived[arrival.index]));
    dealt.groups.first_frame.resize(arrival.seat + 2);
    dealt.groups.first_frame.back() = int(dealt.frames.size());
  }
  return dealt;
}

}  // namespace nep
