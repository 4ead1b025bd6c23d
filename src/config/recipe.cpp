#include "src/config/recipe.hpp"

#include <algorithm>
#include <cmath>

#include "src/config/gpu_batch.hpp"

namespace nep {
namespace {

// What the defaults follow from.
class Problem {
 public:
  Problem(const Architecture& architecture, const ProblemSize& size)
      : size_(size),
        frame_atoms_(double(size.atoms) / double(size.frames)),
        // Few, since steps count for more than their size, but enough to outweigh the update,
        // whose cost grows with the types.
        usual_step_atoms_(
            std::max({100.0, 12.0 * architecture.types(), std::sqrt(double(size.atoms))})),
        basis_((architecture.radial.basis + architecture.angular.basis) / 2.0) {}

  std::int64_t default_batch(int ranks, double gain = 1) const {
    const auto frames = std::max(1LL, std::llround(gain * usual_step_atoms_ / frame_atoms_));
    return (frames + ranks - 1) / ranks * ranks;
  }

  int usual_batch() const { return int(std::min(size_.frames, default_batch(1))); }

  GpuBatches on_gpus() const {
    const double steps =
        default_epochs(usual_batch()) * std::ceil(double(size_.frames) / usual_batch());
    return {double(size_.atoms), usual_step_atoms_, steps};
  }

  // As many as reach the errors of the usual batch.
  int gpu_epochs(int global_batch) const {
    const double gain = double(global_batch) / usual_batch();
    return int(std::ceil(default_epochs(usual_batch()) * gain * on_gpus().share_of_steps(gain)));
  }

  // Larger sets need fewer passes. A longer basis is worse conditioned, and needs more.
  int default_epochs(int global_batch) const {
    constexpr double default_basis = 7;
    const double by_data = std::clamp(100 * std::pow(1e4 / double(size_.atoms), 0.55), 20.0, 165.0);
    const double by_model = std::clamp(basis_ / default_basis, 1.0, 2.0);
    const double steps_per_epoch = std::ceil(double(size_.frames) / global_batch);
    // A batch above the usual one keeps a third of the usual steps, for up to 8 times the epochs.
    const double by_batch = std::clamp(over_usual_batch(global_batch) / 3, 1.0, 8.0);
    return int(std::ceil(std::max(by_data * by_model * by_batch, fewest_steps / steps_per_epoch)));
  }

  double default_rate(const Recipe& recipe, bool fine_tuning) const {
    const double usual = recipe.optimizer == UpdateRule::soap ? 0.015 : 0.01;
    const double batch_gain = std::clamp(over_usual_batch(recipe.global_batch), 1.0, 8.0);
    // Shared steps are gentler in themselves.
    const double fine_tuning_share = recipe.types_share_steps ? 0.5 : 0.2;
    // A set of a few atoms gives every step the same gradient, so the steps add up and overshoot.
    const double size_share = std::clamp(double(size_.atoms) / usual_step_atoms_, 0.2, 1.0);
    const double rate =
        usual * (fine_tuning ? fine_tuning_share : size_share) * std::pow(batch_gain, 0.25);
    return std::round(rate * 1e4) / 1e4;
  }

 private:
  double over_usual_batch(int global_batch) const {
    return global_batch * frame_atoms_ / usual_step_atoms_;
  }

  ProblemSize size_;
  double frame_atoms_, usual_step_atoms_, basis_;
};

// Where the epochs are given, a larger batch would only mean fewer steps and a worse model.
bool grows_batch(const Request& request, Ranks ranks) {
  return ranks.have_gpus && !request.sets_batch() && !request.epochs;
}

std::int64_t batch_of(const Request& request, const Problem& problem, Ranks ranks) {
  if (!request.sets_batch()) {
    return problem.default_batch(
        ranks.count, grows_batch(request, ranks) ? problem.on_gpus().best_gain(ranks.count) : 1);
  }
  return std::int64_t(*request.batch) *
         (request.batch_meaning == BatchMeaning::frames_per_rank ? ranks.count : 1);
}

Stage default_first_stage(const Request& request, double rate) {
  Stage stage{.rate = rate,
              .end_rate = {},
              .first_weights = {0.1, 1, 0.1},
              .last_weights = {3, 1, 0.1},
              .weight_decay = request.fine_tuning ? 0 : 0.01,
              .patience = 15,
              .factor = 0.7};
  if (request.forces_first) {
    stage.first_weights = stage.last_weights = {0.01, 1, 0.01};
  } else if (request.fine_tuning) {
    // A parent has nearly the right forces already; energies and stresses differ more between DFTs.
    stage.first_weights = {2, 1, 0.2};
    stage.last_weights = {5, 1, 0.2};
  }
  return stage;
}

Stage default_later_stage(const Request& request, Scheduler scheduler, Stage before) {
  if (request.forces_first) {
    before.first_weights = before.last_weights = {1, 0.05, 0.1};
    if (scheduler == Scheduler::plateau || scheduler == Scheduler::step) {
      before.rate = 1e-3;
    }
  }
  return before;
}

// A weight that is asked for stays fixed.
Stage as_asked(const StageRequest& asked, int epochs, Stage stage) {
  stage.first_epoch = first_epoch_of(asked, epochs);
  stage.moves_with_epochs = !asked.first_epoch;
  stage.rate = asked.rate.value_or(stage.rate);
  stage.end_rate = asked.end_rate;
  for (int kind = 0; kind < target::count; ++kind) {
    if (const std::optional<double> weight = asked.weights[kind]) {
      stage.first_weights[kind] = stage.last_weights[kind] = *weight;
    }
  }
  stage.shear = asked.shear.value_or(stage.shear);
  stage.weight_decay = asked.weight_decay.value_or(stage.weight_decay);
  stage.patience = asked.patience.value_or(stage.patience);
  stage.factor = asked.factor.value_or(stage.factor);
  return stage;
}

// Keeps an earlier value unless it was asked for then, or is now.
template <class Asked, class Value>
void keep(const Asked& asked_now, const Asked& asked_then, Value& value, const Value& earlier) {
  if (!asked_now && !asked_then) {
    value = earlier;
  }
}

void keep_sizes(const SizesGiven& now, const SizesGiven& then, Architecture& a,
                const Architecture& earlier) {
  keep(now.cutoff, then.cutoff, a.cutoffs, earlier.cutoffs);
  keep(now.n_max, then.n_max, a.radial.functions, earlier.radial.functions);
  keep(now.n_max, then.n_max, a.angular.functions, earlier.angular.functions);
  keep(now.basis_size, then.basis_size, a.radial.basis, earlier.radial.basis);
  keep(now.basis_size, then.basis_size, a.angular.basis, earlier.angular.basis);
  keep(now.l_max, then.l_max, a.l_max, earlier.l_max);
  keep(now.l_max, then.l_max, a.extras, earlier.extras);
  keep(now.neuron, then.neuron, a.neurons, earlier.neurons);
  keep(now.zbl, then.zbl, a.zbl, earlier.zbl);
}

void keep_stage(const StageRequest& now, const StageRequest& then, Stage& stage,
                const Stage& earlier) {
  keep(now.rate, then.rate, stage.rate, earlier.rate);
  for (int i = 0; i < target::count; ++i) {
    keep(now.weights[i], then.weights[i], stage.first_weights[i], earlier.first_weights[i]);
    keep(now.weights[i], then.weights[i], stage.last_weights[i], earlier.last_weights[i]);
  }
  keep(now.shear, then.shear, stage.shear, earlier.shear);
  keep(now.weight_decay, then.weight_decay, stage.weight_decay, earlier.weight_decay);
  keep(now.patience, then.patience, stage.patience, earlier.patience);
  keep(now.factor, then.factor, stage.factor, earlier.factor);
}

}  // namespace

int first_epoch_of(const StageRequest& stage, int epochs) {
  return stage.first_epoch.value_or(int(stage.first_share * epochs));
}

Recipe make_recipe(const Request& request, const Architecture& architecture,
                   const ProblemSize& size, Ranks ranks, std::optional<int> kept_batch) {
  const Problem problem(architecture, size);
  const int types = architecture.types();
  Recipe recipe;
  recipe.optimizer = request.optimizer.value_or(UpdateRule::soap);
  // Where nearly every frame holds every element, sharing only holds the types back. It would
  // also spoil the elements that a fine-tuning keeps without training them.
  recipe.types_share_steps =
      recipe.optimizer == UpdateRule::soap && size.all_types_occur &&
      (types > most_types_in_one_matrix || size.types_in_a_frame < 0.6 * types);
  recipe.global_batch =
      kept_batch.value_or(int(std::min(size.frames, batch_of(request, problem, ranks))));
  recipe.epochs = request.epochs.value_or(grows_batch(request, ranks)
                                              ? problem.gpu_epochs(recipe.global_batch)
                                              : problem.default_epochs(recipe.global_batch));
  recipe.seed = request.seed;

  recipe.scheduler = request.scheduler.value_or(Scheduler::linear);
  for (const StageRequest& asked : request.stages) {
    const Stage usual =
        recipe.stages.empty()
            ? default_first_stage(request, problem.default_rate(recipe, request.fine_tuning))
            : default_later_stage(request, recipe.scheduler, recipe.stages.back());
    recipe.stages.push_back(as_asked(asked, recipe.epochs, usual));
  }
  recipe.stop_rate = request.stop_rate.value_or(1e-6);
  recipe.restarts = request.restarts;
  recipe.early_stop = request.early_stop;
  if (request.max_gradient_norm > 0.0) {
    recipe.max_gradient_norm = *request.max_gradient_norm;
  }

  recipe.weights_are_on_rmse = request.weights_are_on_rmse;
  recipe.error_limits = request.error_limits.value_or(ErrorLimits{});
  for (int t = 0; t < types && !request.element_weights.empty(); ++t) {
    recipe.type_weights.push_back(request.element_weights[architecture.elements[t]]);
  }
  recipe.force_delta = request.force_delta;
  recipe.average = request.average;
  recipe.freeze_descriptor = request.freeze_descriptor;
  recipe.imports_scaler = request.imports_scaler;
  recipe.neighbour_headroom = request.neighbour_headroom.value_or(1.5);
  return recipe;
}

int useful_gpus(const Architecture& architecture, const ProblemSize& size) {
  constexpr int most_gpus = 1024;
  const GpuBatches batches = Problem(architecture, size).on_gpus();
  int gpus = 1;
  while (batches.least_cost(gpus) > small_speed_up * batches.least_cost(most_gpus)) {
    gpus *= 2;
  }
  return gpus;
}

RunSettings with_earlier_defaults(RunSettings now, const RunSettings& earlier) {
  const Request& asked = now.asked;
  const Request& then = earlier.asked;
  const bool same_dialect_defaults =
      (asked.dialect == Dialect::gnep) == (then.dialect == Dialect::gnep);
  if (now.architecture.elements == earlier.architecture.elements && same_dialect_defaults) {
    keep_sizes(asked.sizes, then.sizes, now.architecture, earlier.architecture);
  }
  Recipe& recipe = now.recipe;
  const Recipe& old = earlier.recipe;
  recipe.types_share_steps = old.types_share_steps;
  keep(asked.optimizer, then.optimizer, recipe.optimizer, old.optimizer);
  keep(asked.epochs, then.epochs, recipe.epochs, old.epochs);
  keep(asked.scheduler, then.scheduler, recipe.scheduler, old.scheduler);
  for (std::size_t i = 0; i < std::min(recipe.stages.size(), old.stages.size()); ++i) {
    keep_stage(asked.stages[i], then.stages.at(i), recipe.stages[i], old.stages[i]);
    recipe.stages[i].first_epoch = first_epoch_of(asked.stages[i], recipe.epochs);
  }
  keep(asked.stop_rate, then.stop_rate, recipe.stop_rate, old.stop_rate);
  keep(asked.max_gradient_norm, then.max_gradient_norm, recipe.max_gradient_norm,
       old.max_gradient_norm);
  keep(asked.error_limits, then.error_limits, recipe.error_limits, old.error_limits);
  keep(asked.neighbour_headroom, then.neighbour_headroom, recipe.neighbour_headroom,
       old.neighbour_headroom);
  return now;
}

}  // namespace nep
