#pragma once

#include "src/base/stopwatch.hpp"
#include "src/parallel/world.hpp"
#include "src/train/batch_plan.hpp"
#include "src/train/frame_store.hpp"
#include "src/train/optimizer_blocks.hpp"
#include "src/train/train_state.hpp"

namespace nep {

// One rank's part of a set, and the counts of all of it.
struct FrameSet {
  std::vector<int> frames;  // in the FrameStore
  LabelCounts counts;

  bool exists() const { return counts.frames > 0; }
};

struct TrainingPlan {
  Recipe recipe;
  FrameSet training, test;
  // Stands for the training set where a pass over all of a large one would not pay.
  FrameSet sample;
  bool test_is_validation = false;  // split off the training file, and so free to steer the rate
  bool separate_offsets = false;    // whether the types may have different energy offsets
  int test_interval = 1;            // epochs
  std::int64_t steps_between_polls = 1;
  std::vector<bool> is_unseen;  // pairs of types, as share_coefficients() takes them
};

// Takes the steps and keeps the state. It knows nothing of files.
class Trainer {
 public:
  // Takes up the checkpoint, or starts it from `network` if it has no parameters yet.
  Trainer(const World& world, FrameStore& store, Gradient& gradient, const TrainingPlan& plan,
          Network network, Checkpoint checkpoint, PhaseTimes& times);

  bool is_done() const;
  // Takes a few steps, and rolls back if they went wrong. Returns whether an epoch has ended.
  bool advance();

  const TrainState& state() const { return checkpoint_.state; }
  double fraction_done() const;
  double atom_steps() const { return atom_steps_; }            // since this process started
  double evaluated_atoms() const { return evaluated_atoms_; }  // likewise

  const Checkpoint& checkpoint();

  // The present weights, fit to be saved.
  Network present_network();
  // The same for any of the state's weights, with the mean energy error taken out.
  Network finished_network(const std::vector<float>& parameters);
  // Makes the last record that of the finished network, and the best weights no worse than it.
  void record_final(const Network& network);

 private:
  ByTarget label_losses() const;
  void start();
  void restore(const TrainState& state);
  std::int64_t step_number() const;
  Step next_step(std::int64_t ahead = 0);
  LossSums evaluate(const FrameSet& set);
  bool is_sane(const LossSums& sums, const FrameSet& set) const;
  bool has_learned(const ByTarget& losses) const;
  bool final_weights_are_sound();
  void roll_back();
  [[noreturn]] void give_up();
  void end_epoch();
  void update_average();
  void keep_if_good();

  const World& world_;
  FrameStore& store_;
  Gradient& gradient_;
  std::unique_ptr<Optimizer> optimizer_;
  const TrainingPlan& plan_;
  BatchPlan batch_plan_;
  Schedule schedule_;
  Network network_;
  OptimizerLayout layout_;
  Checkpoint checkpoint_;
  PhaseTimes& times_;
  int batches_epoch_ = -1;
  std::vector<std::vector<int>> batches_;
  double atom_steps_ = 0, evaluated_atoms_ = 0;
};

}  // namespace nep
