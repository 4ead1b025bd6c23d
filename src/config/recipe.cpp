#include "src/config/recipe.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "src/base/elements.hpp"
#include "src/base/text.hpp"

namespace nep {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::array scheduler_names{"linear", "cosine", "plateau", "step"};

// The atoms in a step: few, since steps count for more than their size, but enough to outweigh the
// update, whose cost grows with the types.
double usual_step_atoms(const ProblemSize& size) {
  return std::max({100.0, 12.0 * size.types, std::sqrt(double(size.atoms))});
}

double frame_atoms(const ProblemSize& size) { return double(size.atoms) / double(size.frames); }

double over_usual_batch(const ProblemSize& size, int global_batch) {
  return global_batch * frame_atoms(size) / usual_step_atoms(size);
}

std::int64_t default_batch(const ProblemSize& size, int ranks) {
  const auto frames = std::max(1LL, std::llround(usual_step_atoms(size) / frame_atoms(size)));
  return (frames + ranks - 1) / ranks * ranks;
}

// Larger sets need fewer passes. A longer basis is worse conditioned, and needs more.
int default_epochs(const ProblemSize& size, int global_batch) {
  constexpr double fewest_steps = 1500;
  constexpr double default_basis = 7;
  const double by_data = std::clamp(100 * std::pow(1e4 / double(size.atoms), 0.55), 20.0, 165.0);
  const double by_model = std::clamp(size.basis / default_basis, 1.0, 2.0);
  const double steps_per_epoch = std::ceil(double(size.frames) / global_batch);
  // A batch above the usual one keeps a third of the usual steps, for up to 8 times the epochs.
  const double by_batch = std::clamp(over_usual_batch(size, global_batch) / 3, 1.0, 8.0);
  return int(std::ceil(std::max(by_data * by_model * by_batch, fewest_steps / steps_per_epoch)));
}

double default_rate(const ProblemSize& size, const Recipe& recipe) {
  const double usual = recipe.optimizer == UpdateRule::soap ? 0.015 : 0.01;
  const double batch_gain = std::clamp(over_usual_batch(size, recipe.global_batch), 1.0, 8.0);
  // Shared steps are gentler in themselves.
  const double of_fine_tuning = recipe.types_share_steps ? 0.5 : 0.2;
  const double rate =
      usual * (recipe.fine_tuning ? of_fine_tuning : 1) * std::pow(batch_gain, 0.25);
  return std::round(rate * 1e4) / 1e4;
}

Scheduler read_scheduler(const NepIn& nep_in) {
  if (const KeywordLine* const line = nep_in.find("lr_scheduler")) {
    return Scheduler(std::ranges::find(scheduler_names, lower_case(line->word())) -
                     scheduler_names.begin());
  }
  for (const char* keyword : {"scheduler_patience", "scheduler_factor", "stage2_scheduler_patience",
                              "stage2_scheduler_factor"}) {
    if (nep_in.find(keyword) != nullptr) {
      return Scheduler::plateau;
    }
  }
  const bool gnep_schedule = nep_in.find("start_lr") != nullptr || nep_in.is_on("lr_cos_restart");
  return gnep_schedule ? Scheduler::cosine : Scheduler::linear;
}

// A weight that the file gives stays fixed. Returns whether it gives any.
bool read_weights(const NepIn& nep_in, const std::string& prefix, Stage& stage) {
  const KeywordLine* given = nullptr;
  for (int i = 0; i < 3; ++i) {
    if (const KeywordLine* const line = nep_in.find(prefix + "lambda_" + "efv"[i])) {
      stage.first_weights[i] = stage.last_weights[i] = line->real(0, 0);
      given = line;
    }
  }
  if (given != nullptr && stage.last_weights == ByTarget{}) {
    given->fail("all three loss weights are 0, so there is nothing to train");
  }
  return given != nullptr;
}

void read_stages(const NepIn& nep_in, const ProblemSize& size, Recipe& recipe) {
  Stage& first = recipe.stage1;
  first.rate =
      nep_in.real("lr").value_or(nep_in.real("start_lr").value_or(default_rate(size, recipe)));
  first.patience = nep_in.integer("scheduler_patience").value_or(15);
  first.factor = nep_in.real("scheduler_factor").value_or(0.7);
  // A parent has nearly the right forces already; energies and stresses differ more between DFTs.
  first.first_weights = recipe.fine_tuning ? ByTarget{2, 1, 0.2} : ByTarget{0.1, 1, 0.1};
  first.last_weights = recipe.fine_tuning ? ByTarget{5, 1, 0.2} : ByTarget{3, 1, 0.1};
  if (nep_in.is_on("stage2")) {  // TorchNEP's two stages: forces first, then energies
    first.first_weights = first.last_weights = {0.01, 1, 0.01};
  }
  if (read_weights(nep_in, "", first) && nep_in.dialect() == Dialect::gpumd) {
    recipe.weights_are_on_rmse = true;
    first.first_weights = first.last_weights = {1, 1, 0.1};
    read_weights(nep_in, "", first);
  }
  if (!nep_in.is_on("stage2")) {
    return;
  }
  Stage& second = recipe.stage2.emplace();
  const bool follows_a_curve =
      recipe.scheduler == Scheduler::linear || recipe.scheduler == Scheduler::cosine;
  second.rate = nep_in.real("stage2_lr").value_or(follows_a_curve ? first.rate : 1e-3);
  second.patience = nep_in.integer("stage2_scheduler_patience").value_or(first.patience);
  second.factor = nep_in.real("stage2_scheduler_factor").value_or(first.factor);
  second.first_weights = second.last_weights = {1, 0.05, 0.1};
  read_weights(nep_in, "stage2_", second);
  recipe.stage2_epoch = nep_in.integer("start_stage2").value_or(recipe.epochs / 2);
}

std::optional<CosineRestarts> read_restarts(const NepIn& nep_in) {
  if (!nep_in.is_on("lr_cos_restart")) {
    return std::nullopt;
  }
  const KeywordLine& line = *nep_in.find("lr_cos_restart");
  return line.count() == 1 ? CosineRestarts{1, 10, 2, 0.8}
                           : CosineRestarts{line.integer(1, 0), line.integer(2, 1),
                                            line.positive(3), line.positive(4)};
}

void list_stage(const Recipe& recipe, const Stage& stage, const std::string& prefix,
                SettingList& list) {
  list.emplace_back(prefix + "lr", fmt::format("{:g}", stage.rate));
  for (int i = 0; i < 3; ++i) {
    const double first = stage.first_weights[i];
    const double last = stage.last_weights[i];
    list.emplace_back(
        prefix + "lambda_" + "efv"[i],
        first == last ? fmt::format("{:g}", first) : fmt::format("{:g} to {:g}", first, last));
  }
  if (recipe.scheduler == Scheduler::plateau || recipe.scheduler == Scheduler::step) {
    list.emplace_back(prefix + "scheduler_patience", std::to_string(stage.patience));
    list.emplace_back(prefix + "scheduler_factor", fmt::format("{}", stage.factor));
  }
}

}  // namespace

Recipe make_recipe(const NepIn& nep_in, const ProblemSize& size, int ranks,
                   const RecipeOverrides& overrides) {
  Recipe recipe;
  const KeywordLine* const optimizer = nep_in.find("optimizer");
  if (optimizer != nullptr && equal_ignoring_case(optimizer->word(), "adamw")) {
    recipe.optimizer = UpdateRule::adamw;
  }
  recipe.seed = overrides.seed;
  recipe.average = overrides.average;
  recipe.fine_tuning = overrides.fine_tuning;
  recipe.freeze_descriptor = overrides.freeze_descriptor;
  // Where nearly every frame holds every element, sharing only holds the types back. It would
  // also spoil the elements that a fine-tuning keeps without training them.
  recipe.types_share_steps =
      recipe.optimizer == UpdateRule::soap && size.all_types_occur &&
      (size.types > most_types_in_one_matrix || size.types_in_a_frame < 0.6 * size.types);

  const std::optional<int> batch =
      nep_in.dialect() == Dialect::gpumd ? std::nullopt : nep_in.integer("batch");
  recipe.global_batch = overrides.global_batch.value_or(int(
      std::min(size.frames, batch ? std::int64_t(*batch) * ranks : default_batch(size, ranks))));
  recipe.epochs = overrides.epochs.value_or(
      nep_in.integer("epoch").value_or(default_epochs(size, recipe.global_batch)));

  recipe.scheduler = read_scheduler(nep_in);
  recipe.restarts = read_restarts(nep_in);
  read_stages(nep_in, size, recipe);
  recipe.stop_rate = nep_in.real("stop_lr").value_or(1e-6);
  recipe.early_stop = nep_in.integer("early_stop").value_or(0);

  recipe.shear = nep_in.real("lambda_shear").value_or(1);
  const KeywordLine* const huber = nep_in.find("huber_delta");
  recipe.huber.fill(infinity);
  for (int i = 0; i < 3 && huber != nullptr; ++i) {
    recipe.huber[i] = huber->positive(i);
  }
  recipe.weight_decay = nep_in.real("weight_decay").value_or(recipe.fine_tuning ? 0 : 0.01);
  recipe.max_gradient_norm = infinity;
  if (const double max_norm = nep_in.real("max_grad_norm").value_or(0); max_norm > 0) {
    recipe.max_gradient_norm = max_norm;
  }
  return recipe;
}

SettingList list_settings(const Architecture& a) {
  SettingList list{{"type", fmt::format("{} {}", a.types(), element_list(a.elements))},
                   {"cutoff", a.cutoff_values()},
                   {"n_max", fmt::format("{} {}", a.radial.functions - 1, a.angular.functions - 1)},
                   {"basis_size", fmt::format("{} {}", a.radial.basis - 1, a.angular.basis - 1)},
                   {"l_max", a.l_max_values()},
                   {"neuron", std::to_string(a.neurons)}};
  if (a.zbl) {
    list.emplace_back("zbl", a.zbl_values());
    for (std::size_t i = 0; i < a.zbl->table.size(); ++i) {
      list.emplace_back(fmt::format("zbl row {}", i + 1),
                        fmt::format("{}", fmt::join(a.zbl->table[i], " ")));
    }
  }
  return list;
}

SettingList list_settings(const Recipe& recipe) {
  SettingList list{
      {"optimizer", recipe.optimizer == UpdateRule::soap ? "soap" : "adamw"},
      {"global batch", std::to_string(recipe.global_batch)},
      {"epoch", std::to_string(recipe.epochs)},
      {"seed", std::to_string(recipe.seed)},
      {"lr_scheduler", scheduler_names.at(int(recipe.scheduler))},
      {"loss", recipe.weights_are_on_rmse ? "weighted RMSEs" : "weighted mean squares"}};
  const auto add_if = [&](bool wanted, const char* name, const auto& value) {
    if (wanted) {
      list.emplace_back(name, fmt::format("{}", value));
    }
  };
  list_stage(recipe, recipe.stage1, "", list);
  if (recipe.stage2) {
    add_if(true, "start_stage2", recipe.stage2_epoch);
    list_stage(recipe, *recipe.stage2, "stage2_", list);
  }
  add_if(true, "stop_lr", recipe.stop_rate);
  add_if(true, "weight_decay", fmt::format("{:g}", recipe.weight_decay));
  if (const auto& r = recipe.restarts) {
    add_if(true, "lr_cos_restart",
           fmt::format("1 {} {} {} {}", r->warm_up_epochs, r->period, r->growth, r->decay));
  }
  add_if(recipe.early_stop > 0, "early_stop", recipe.early_stop);
  add_if(recipe.shear != 1, "lambda_shear", recipe.shear);
  add_if(recipe.huber[0] < infinity, "huber_delta",
         fmt::format("{}", fmt::join(recipe.huber, " ")));
  add_if(recipe.max_gradient_norm < infinity, "max_grad_norm", recipe.max_gradient_norm);
  add_if(recipe.types_share_steps, "shared steps", "on");
  add_if(recipe.average, "weight averaging", "on");
  add_if(recipe.freeze_descriptor, "descriptor", "frozen");
  return list;
}

}  // namespace nep
