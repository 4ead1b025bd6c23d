#pragma once

#include "src/backend/optimizer.hpp"
#include "src/config/recipe.hpp"
#include "src/train/loss_terms.hpp"

namespace nep {

// Counts the epochs in which a loss has not improved.
struct Stall {
  double best = std::numeric_limits<double>::infinity();
  int epochs = 0;

  void observe(double loss);
};

// What the schedule remembers from one epoch to the next.
struct ScheduleState {
  std::int64_t stage2_step = -1;  // the first one, once that stage has begun
  double rate_factor = 1;         // from the drops of the plateau and step schedules
  Stall plateau, early_stop;
  bool stopped_early = false;
  ByTarget recent_losses{};  // mean training losses of the last epoch
};

// The losses that the schedule reacts to, at the end of an epoch.
struct Monitored {
  ByTarget training, for_plateau, for_early_stop;
};

// The last epoch boundary at which the rate has not begun to fall towards the run's end.
int last_epoch_before_decay(const Recipe& recipe);

// The rate and the loss weights of every step.
class Schedule {
 public:
  Schedule(const Recipe& recipe, const LabelCounts& training, std::int64_t steps_per_epoch);

  ScheduleState start(const ByTarget& initial_losses) const;
  // Without its frames. `step` counts from 0 over the whole run.
  Step step(std::int64_t step, const ScheduleState& state) const;
  // Returns whether stage 2 begins now.
  bool end_epoch(int epochs_done, const Monitored& losses, ScheduleState& state) const;

  // The loss as one number, with the weights that the present stage ends with.
  double total(const ByTarget& losses, const ScheduleState& state) const;

 private:
  const Stage& stage(const ScheduleState& state) const;
  double rate(std::int64_t step, const ScheduleState& state) const;
  double cosine(std::int64_t step) const;

  Recipe recipe_;
  LabelCounts training_;
  double steps_per_epoch_, steps_;
  UpdateSettings update_;
};

}  // namespace nep
