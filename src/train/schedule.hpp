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
  std::vector<int> stage_starts;  // the epochs before each later stage that has begun
  double rate_factor = 1;         // from the drops of the plateau and step schedules
  Stall plateau, early_stop;
  bool stopped_early = false;
  ByTarget recent_losses{};  // mean training losses of the last epoch
  ByTarget error_limits{};   // where they follow the run; 0 for none
};

// The losses that the schedule reacts to, at the end of an epoch.
struct Monitored {
  ByTarget training, for_plateau, for_early_stop;
};

// The last epoch boundary up to which a longer run would have had the same rates and stage.
int last_common_epoch(const Recipe& recipe);

// The rate and the loss weights of every step.
class Schedule {
 public:
  Schedule(const Recipe& recipe, const LabelCounts& training, std::int64_t steps_per_epoch);

  // Without its frames. `step` counts from 0 over the whole run.
  Step step(std::int64_t step, const ScheduleState& state) const;
  // Begins the stages that are due.
  void begin_epoch(int epochs_done, ScheduleState& state) const;
  // A stage that has stalled ends here.
  void end_epoch(int epochs_done, const Monitored& losses, ScheduleState& state) const;

  // The loss as one number, with the weights that the present stage ends with.
  double total(const ByTarget& losses, const ScheduleState& state) const;

 private:
  const Stage& stage(const ScheduleState& state) const;
  double rate(std::int64_t step, const ScheduleState& state) const;
  double cosine(std::int64_t step) const;
  double stage_cosine(std::int64_t step, const ScheduleState& state) const;
  LossTerm limits_of(int kind, double progress, const ScheduleState& state) const;

  Recipe recipe_;
  LabelCounts training_;
  double steps_per_epoch_, steps_;
  UpdateSettings update_;
};

}  // namespace nep
