#pragma once

#include <functional>

#include "src/parallel/world.hpp"
#include "src/train/training_plan.hpp"

namespace nep {

// Equal for the frames of one group. Groups are numbered in the order of their keys.
using GroupKey = std::function<std::int64_t(const Frame&)>;

// Makes each frame a group of one: through the training file, and then the replay file.
inline std::int64_t own_group(const Frame& frame) {
  return std::int64_t(frame.source) << 56U | frame.number;
}

struct DealtFrames {
  std::vector<Frame> frames;  // this rank's, group by group in the order of the BatchPlan
  FrameGroups groups;
};

// Sends each group to the rank that owns its place in the batches. Collective.
DealtFrames deal_frames(const World& world, std::vector<Frame> frames, const GroupKey& group_of,
                        int global_batch);

}  // namespace nep
