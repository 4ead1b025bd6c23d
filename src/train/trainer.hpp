#pragma once

#include "src/base/stopwatch.hpp"
#include "src/parallel/world.hpp"
#include "src/train/batch_plan.hpp"
#include "src/train/frame_store.hpp"
#include "src/train/optimizer_blocks.hpp"
#include "src/train/train_state.hpp"
#include "src/train/training_plan.hpp"

namespace nep {

// Takes the steps and keeps the state. It knows nothing of files.
class Trainer {
 public:
  // Takes up the progress, or starts from `network` if it has not begun.
  Trainer(const World& world, FrameStore& store, Gradient& gradient, const TrainingPlan& plan,
          Network network, TrainProgress progress, PhaseTimes& times);

  bool is_done() const;
  // Takes a few steps, and rolls back if they went wrong. Returns whether an epoch has ended.
  bool advance();

  const TrainState& state() const { return progress_.state; }
  double fraction_done() const;
  double atom_steps() const { return atom_steps_; }            // since this process started
  double evaluated_atoms() const { return evaluated_atoms_; }  // likewise

  const TrainProgress& progress();

  // The present weights, fit to be saved.
  Network present_network();
  // The same for any of the state's weights, with the typical frames' mean energy error taken out.
  Network finished_network(const std::vector<float>& parameters);
  // Makes the last record that of the finished network, and the best weights no worse than it.
  void record_final(const Network& network);
  // Each of this rank's training frames' errors with this network, and the limits that hold now.
  std::vector<LossSums> training_errors(const Network& network);
  LossSettings loss_settings() const {
    return schedule_.step(step_number(), state().schedule).loss;
  }

 private:
  ByTarget label_losses() const;
  void start();
  void restore(const TrainState& state);
  std::int64_t step_number() const;
  Step next_step(std::int64_t ahead = 0);
  std::vector<LossSums> evaluate_frames(const FrameSet& set);
  LossSums evaluate(const FrameSet& set);
  void add_to_spread(std::span<const int> frames, std::span<const LossSums> sums,
                     ErrorSpread& spread) const;
  ErrorSpread spread_of(std::span<const int> frames, std::span<const LossSums> sums) const;
  void note_new_stages(std::size_t stages_before);
  bool is_sane(const LossSums& sums, const FrameSet& set) const;
  bool has_learned(const ByTarget& losses) const;
  const char* fault_of_final_weights();
  void roll_back(const char* fault);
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
  EpochBatches batches_;
  Schedule schedule_;
  Network network_;
  OptimizerLayout layout_;
  TrainProgress progress_;
  PhaseTimes& times_;
  double atom_steps_ = 0, evaluated_atoms_ = 0;
};

}  // namespace nep
