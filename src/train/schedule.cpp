#include "src/train/schedule.hpp"

#include <algorithm>

#include "src/train/outliers.hpp"

namespace nep {
namespace {

constexpr double decay_fraction = 0.5;  // of the run, at its end
// Errors of so many times the limit lose their pull, but only once sound frames that are slow to
// fit have had a share of the run to catch up.
constexpr double fade_over_limit = 3;
constexpr double fading_begins = 0.2;
constexpr double fewest_warm_up_steps = 30;
constexpr double most_warm_up_steps = 100;

UpdateSettings fixed_update_settings(const Recipe& recipe) {
  UpdateSettings settings{};
  const bool soap = recipe.optimizer == UpdateRule::soap;
  settings.momentum_decay = soap ? 0.95F : 0.9F;
  settings.variance_decay = soap ? 0.99F : 0.999F;
  settings.covariance_decay = 0.99F;
  settings.refresh_interval = 25;
  settings.max_norm = float(recipe.max_gradient_norm);
  settings.max_norm_ratio = 1.5F;
  return settings;
}

void begin_stage(int epochs_done, ScheduleState& state) {
  state.stage_starts.push_back(epochs_done);
  state.rate_factor = 1;
  state.plateau = state.early_stop = {};
}

}  // namespace

void Stall::observe(double loss) {
  constexpr double least_gain = 1e-4;
  if (loss < best * (1 - least_gain)) {
    *this = {loss, 0};
  } else {
    ++epochs;
  }
}

Schedule::Schedule(const Recipe& recipe, const LabelCounts& training, std::int64_t steps_per_epoch)
    : recipe_(recipe),
      training_(training),
      steps_per_epoch_(double(steps_per_epoch)),
      steps_(steps_per_epoch_ * recipe.epochs),
      update_(fixed_update_settings(recipe)) {}

const Stage& Schedule::stage(const ScheduleState& state) const {
  return recipe_.stages.at(state.stage_starts.size());
}

// From 1 at the planned start of the present stage to 0 at its planned end.
double Schedule::stage_cosine(std::int64_t step, const ScheduleState& state) const {
  const std::size_t next = state.stage_starts.size() + 1;
  const double first = stage(state).first_epoch * steps_per_epoch_;
  const double end =
      next < recipe_.stages.size() ? recipe_.stages[next].first_epoch * steps_per_epoch_ : steps_;
  return (1 + std::cos(pi *
                       std::clamp((double(step) - first) / std::max(1.0, end - first), 0.0, 1.0))) /
         2;
}

// From 1 at the start of a cycle to 0 at its end, after gnep's warm-up of an epoch.
double Schedule::cosine(std::int64_t step) const {
  const double warm_up =
      (recipe_.restarts ? recipe_.restarts->warm_up_epochs : 1) * steps_per_epoch_;
  double into_cycle = double(step) - warm_up;
  if (into_cycle < 0) {
    return double(step + 1) / warm_up;
  }
  double period = steps_ - warm_up;
  double peak = 1;
  if (const auto& restarts = recipe_.restarts) {
    for (period = restarts->period * steps_per_epoch_; into_cycle >= period;) {
      into_cycle -= period;
      period = std::max(steps_per_epoch_, period * restarts->growth);
      peak *= restarts->decay;
    }
  }
  return peak * (1 + std::cos(pi * into_cycle / period)) / 2;
}

double Schedule::rate(std::int64_t step, const ScheduleState& state) const {
  double level = state.rate_factor;
  const double peak = stage(state).rate;
  if (const std::optional<double> end_rate = stage(state).end_rate) {
    level = std::lerp(*end_rate / peak, 1.0, stage_cosine(step, state));
  } else if (recipe_.scheduler == Scheduler::linear) {
    level = std::min(1.0, (1 - double(step) / steps_) / decay_fraction);
  } else if (recipe_.scheduler == Scheduler::cosine) {
    level = cosine(step);
  }
  const double warm_up = std::min(
      1.0, double(step + 1) / std::clamp(steps_ / 20, fewest_warm_up_steps, most_warm_up_steps));
  return std::max(std::min(peak, recipe_.stop_rate), peak * level * warm_up);
}

// Without its weight.
LossTerm Schedule::limits_of(int kind, double progress, const ScheduleState& state) const {
  if (!recipe_.error_limits.follow_the_run) {
    return {0, float(recipe_.error_limits.fixed[kind])};
  }
  const double limit = state.error_limits[kind] > 0 ? state.error_limits[kind] : INFINITY;
  return {0, float(limit), progress < fading_begins ? INFINITY : float(fade_over_limit * limit)};
}

Step Schedule::step(std::int64_t step, const ScheduleState& state) const {
  const Stage& now = stage(state);
  Step result{};
  double all_weights = 0;
  for (int i = 0; i < target::count; ++i) {
    double weight = now.first_weights[i];
    if (weight != now.last_weights[i]) {
      weight *= std::pow(now.last_weights[i] / weight, double(step) / steps_);
    }
    // d sqrt(L) = dL / (2 sqrt(L)); the force term's factor is divided out of all three.
    if (recipe_.weights_are_on_rmse && state.recent_losses[i] > 0 &&
        state.recent_losses[target::force] > 0) {
      weight *=
          std::min(1e4, std::sqrt(state.recent_losses[target::force] / state.recent_losses[i]));
    }
    result.loss.term[i] = limits_of(i, double(step) / steps_, state);
    result.loss.term[i].weight = float(weight * steps_per_epoch_ / training_.terms(i));
    all_weights += weight;
  }
  const double mean_frame_weight = training_.atom_weights / training_.atoms;
  result.loss.unusual_leeway = recipe_.error_limits.follow_the_run ? unusual_leeway : 1;
  result.loss.shear = float(now.shear * now.shear);
  result.gradient_unit =
      float(all_weights * mean_frame_weight * steps_per_epoch_ / training_.atoms);
  result.update = update_;
  result.update.weight_decay = float(now.weight_decay);
  result.update.rate = float(rate(step, state));
  return result;
}

double Schedule::total(const ByTarget& losses, const ScheduleState& state) const {
  double sum = 0;
  for (int i = 0; i < target::count; ++i) {
    sum += stage(state).last_weights[i] *
           (recipe_.weights_are_on_rmse ? std::sqrt(losses[i]) : losses[i]);
  }
  return sum;
}

void Schedule::begin_epoch(int epochs_done, ScheduleState& state) const {
  for (std::size_t next = state.stage_starts.size() + 1;
       next < recipe_.stages.size() && epochs_done >= recipe_.stages[next].first_epoch; ++next) {
    begin_stage(epochs_done, state);
  }
}

void Schedule::end_epoch(int epochs_done, const Monitored& losses, ScheduleState& state) const {
  const Stage& now = stage(state);
  state.recent_losses = losses.training;
  state.plateau.observe(total(losses.for_plateau, state));
  state.early_stop.observe(total(losses.for_early_stop, state));

  const int epochs_before_stage = state.stage_starts.empty() ? 0 : state.stage_starts.back();
  if (recipe_.scheduler == Scheduler::plateau && state.plateau.epochs > now.patience) {
    state.rate_factor *= now.factor;
    state.plateau.epochs = 0;
  } else if (recipe_.scheduler == Scheduler::step &&
             (epochs_done - epochs_before_stage) % now.patience == 0) {
    state.rate_factor *= now.factor;
  }

  const bool stalled = recipe_.early_stop > 0 && state.early_stop.epochs >= recipe_.early_stop;
  const bool has_next =
      state.stage_starts.size() + 1 < recipe_.stages.size() && epochs_done < recipe_.epochs;
  if (stalled && has_next) {
    begin_stage(epochs_done, state);
  }
  state.stopped_early = stalled && !has_next;
}

int last_common_epoch(const Recipe& recipe) {
  const int before_decay = recipe.scheduler == Scheduler::linear
                               ? int(recipe.epochs * (1 - decay_fraction))
                               : recipe.epochs;
  return recipe.stages.size() > 1 && recipe.stages[1].moves_with_epochs
             ? std::min(before_decay, recipe.stages[1].first_epoch)
             : before_decay;
}

}  // namespace nep
