#include "src/train/extension.hpp"

#include <algorithm>

namespace nep {

int epochs_before_average(const Recipe& recipe) {
  constexpr int most_epochs = 100;
  return recipe.epochs - std::clamp(recipe.epochs / 6, 1, most_epochs);
}

TrainProgress extended(TrainProgress progress, const Recipe& shorter, const Recipe& longer) {
  NEP_ASSERT(longer.epochs > shorter.epochs && longer.stages.size() == shorter.stages.size());
  if (progress.branch) {
    progress.state = *progress.branch;
  }
  progress.last_good.reset();
  TrainState& state = progress.state;
  const int done = int(state.epochs.size());
  // A run that is still short of its own branch will pass it, and keep it then.
  progress.branch = done >= last_common_epoch(longer) ? progress.branch : std::nullopt;

  ScheduleState& schedule = state.schedule;
  schedule.stopped_early = false;
  std::vector<int>& starts = schedule.stage_starts;
  // A stage that began early, since the one before had stalled, would have done so in any run.
  while (!starts.empty() && starts.back() == shorter.stages[starts.size()].first_epoch &&
         longer.stages[starts.size()].first_epoch > done) {
    starts.pop_back();
    schedule.rate_factor = 1;
    schedule.plateau = schedule.early_stop = {};
    state.best_loss = state.lowest_training_loss = INFINITY;
  }
  if (done - state.averaged_epochs < epochs_before_average(longer)) {
    state.averaged_epochs = 0;
    state.average_parameters.clear();
  }
  return progress;
}

}  // namespace nep
