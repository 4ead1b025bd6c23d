#include "src/config/setting_list.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <map>

namespace nep {
namespace {

class Lister {
 public:
  explicit Lister(SettingList& list) : list_(list) {}

  template <class Value>
  void add(const std::string& name, const Value& value, bool wanted = true) {
    if (wanted) {
      list_.emplace_back(name, fmt::format("{}", value));
    }
  }

  // Rounded to six digits, since defaults are computed.
  void add_range(const std::string& name, double first, double last) {
    add(name,
        first == last ? fmt::format("{:g}", first) : fmt::format("{:g} to {:g}", first, last));
  }

 private:
  SettingList& list_;
};

void list_stage(const Recipe& recipe, std::size_t number, Lister& list) {
  const Stage& stage = recipe.stages[number];
  const Stage& first = recipe.stages[0];
  const std::string prefix = number == 0 ? "" : fmt::format("stage{}_", number + 1);
  list.add(fmt::format("start_stage{}", number + 1), stage.first_epoch, number > 0);
  list.add_range(prefix + "lr", stage.rate, stage.end_rate.value_or(stage.rate));
  for (int kind = 0; kind < target::count; ++kind) {
    if (targets[kind].is_fitted()) {
      list.add_range(prefix + targets[kind].weight_keyword, stage.first_weights[kind],
                     stage.last_weights[kind]);
    }
  }
  const bool drops = recipe.scheduler == Scheduler::plateau || recipe.scheduler == Scheduler::step;
  list.add(prefix + "scheduler_patience", stage.patience, drops);
  list.add(prefix + "scheduler_factor", stage.factor, drops);
  list.add(prefix + "lambda_shear", stage.shear, stage.shear != (number == 0 ? 1 : first.shear));
  list.add(prefix + "weight_decay", fmt::format("{:g}", stage.weight_decay),
           number == 0 || stage.weight_decay != first.weight_decay);
}

std::string error_limits_text(const ErrorLimits& limits) {
  if (limits.follow_the_run) {
    return "auto";
  }
  const auto finite = std::span(limits.fixed.begin(), std::ranges::find(limits.fixed, INFINITY));
  return finite.empty() ? "off" : fmt::format("{}", fmt::join(finite, " "));
}

void list_recipe(const Recipe& recipe, Lister& list) {
  list.add("optimizer", recipe.optimizer == UpdateRule::soap ? "soap" : "adamw");
  list.add("global batch", recipe.global_batch);
  list.add("epoch", recipe.epochs);
  list.add("seed", recipe.seed);
  list.add("lr_scheduler", scheduler_names.at(int(recipe.scheduler)));
  list.add("loss", recipe.weights_are_on_rmse ? "weighted RMSEs" : "weighted mean squares");
  list.add("huber_delta", error_limits_text(recipe.error_limits));
  for (std::size_t number = 0; number < recipe.stages.size(); ++number) {
    list_stage(recipe, number, list);
  }
  list.add("stop_lr", recipe.stop_rate);
  if (const auto& r = recipe.restarts) {
    list.add("lr_cos_restart",
             fmt::format("1 {} {} {} {}", r->warm_up_epochs, r->period, r->growth, r->decay));
  }
  list.add("early_stop", recipe.early_stop, recipe.early_stop > 0);
  list.add("max_grad_norm", recipe.max_gradient_norm, std::isfinite(recipe.max_gradient_norm));
  list.add("shared steps", "on", recipe.types_share_steps);
  list.add("weight averaging", "on", recipe.average);
  list.add("descriptor", "frozen", recipe.freeze_descriptor);
  list.add("type_weight", fmt::format("{}", fmt::join(recipe.type_weights, " ")),
           std::ranges::count(recipe.type_weights, 1) < std::ssize(recipe.type_weights));
  list.add("force_delta", recipe.force_delta, recipe.force_delta != 0);
  list.add("neighbor_headroom", recipe.neighbour_headroom);
  list.add("import_q_scaler", 1, recipe.imports_scaler);
}

}  // namespace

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

SettingList list_settings(const RunSettings& settings) {
  SettingList all = settings.inputs;
  std::ranges::copy(list_settings(settings.architecture), std::back_inserter(all));
  Lister list(all);
  list_recipe(settings.recipe, list);
  return all;
}

std::string list_changes(const RunSettings& earlier, const RunSettings& now) {
  std::map<std::string, std::array<std::optional<std::string>, 2>> values;
  for (const auto& [name, value] : list_settings(earlier)) {
    values[name][0] = value;
  }
  for (const auto& [name, value] : list_settings(now)) {
    values[name][1] = value;
  }
  std::string changes;
  for (const auto& [name, value] : values) {
    if (value[0] != value[1]) {
      changes += fmt::format("\n  {}: was {}; now {}", name, value[0].value_or("unset"),
                             value[1].value_or("unset"));
    }
  }
  return changes;
}

}  // namespace nep
