#pragma once

#include "src/config/recipe.hpp"
#include "src/train/loss_terms.hpp"

namespace nep {

// One rank's part of a set, and the counts of all of it.
struct FrameSet {
  std::vector<int> frames;  // in the FrameStore
  LabelCounts counts;

  bool exists() const { return counts.frames > 0; }
};

// Training frames that stay together, on one rank and in one step. An ordinary frame is a group of
// one. The batch counts groups.
struct FrameGroups {
  std::int64_t total = 0;           // over all ranks
  std::vector<int> first_frame{0};  // of each of this rank's groups, and then the end of the last
};

struct TrainingPlan {
  Recipe recipe;
  FrameSet training, test;
  FrameGroups groups;
  // Stands for the training set where a pass over all of a large one would not pay.
  FrameSet sample;
  bool test_is_validation = false;  // split off the training file, and so free to steer the rate
  bool separate_offsets = false;    // whether the types may have different energy offsets
  int test_interval = 1;            // epochs
  std::int64_t steps_between_polls = 1;
  std::vector<bool> is_unseen;  // pairs of types, as share_coefficients() takes them

  std::int64_t steps_per_epoch() const {
    return (groups.total + recipe.global_batch - 1) / recipe.global_batch;
  }
};

}  // namespace nep
