#include "src/output/checkpoint_version_1.hpp"

#include <map>

#include "src/model/keyword_line.hpp"

namespace nep {
namespace {

using Json = nlohmann::json;

// Version 1 has the settings as the lines of the log, and not what the user asked for.
class LoggedSettings {
 public:
  explicit LoggedSettings(const Json& list) {
    for (const Json& entry : list) {
      values_[entry.at(0)] = entry.at(1);
    }
  }

  bool has(const std::string& name) const { return values_.contains(name); }
  std::string text(const std::string& name) const { return has(name) ? values_.at(name) : ""; }
  KeywordLine line(const std::string& name) const {
    return {"setting " + text(name), {"a checkpoint of version 1"}};
  }
  double number(const std::string& name, double if_absent = 0) const {
    return has(name) ? line(name).real(0, 0) : if_absent;
  }
  // A value that no default of that release has must have been asked for.
  std::optional<double> asked(const std::string& name,
                              std::initializer_list<double> defaults) const {
    return has(name) && std::ranges::count(defaults, number(name)) == 0
               ? std::optional(number(name))
               : std::nullopt;
  }

 private:
  std::map<std::string, std::string> values_;
};

Architecture logged_architecture(const LoggedSettings& logged) {
  Architecture a;
  a.elements = logged.line("type").elements();
  a.cutoffs = logged.line("cutoff").cutoffs(logged.line("cutoff").count() / 2, a.types());
  std::tie(a.radial.functions, a.angular.functions) = logged.line("n_max").counts(max_functions);
  std::tie(a.radial.basis, a.angular.basis) = logged.line("basis_size").counts(max_basis);
  std::tie(a.l_max, a.extras) = logged.line("l_max").l_max_and_extras();
  a.neurons = int(logged.number("neuron"));
  if (logged.has("zbl")) {
    const KeywordLine line = logged.line("zbl");
    Zbl& zbl = a.zbl.emplace(Zbl{line.real(0, 0), line.real(1, 0), {}, {}});
    zbl.typewise_factor = line.count() > 2 ? std::optional(line.real(2, 0)) : std::nullopt;
    for (std::string name; logged.has(name = fmt::format("zbl row {}", zbl.table.size() + 1));) {
      Zbl::Row& row = zbl.table.emplace_back();
      for (int i = 0; i < std::ssize(row); ++i) {
        row[i] = logged.line(name).real(i, -1e30);
      }
    }
  }
  return a;
}

Stage logged_stage(const LoggedSettings& logged, const std::string& prefix) {
  Stage stage{.rate = logged.number(prefix + "lr"),
              .end_rate = {},
              .shear = logged.number("lambda_shear", 1),
              .weight_decay = logged.number("weight_decay"),
              .patience = int(logged.number(prefix + "scheduler_patience", 15)),
              .factor = logged.number(prefix + "scheduler_factor", 0.7)};
  for (const int kind : {target::energy, target::force, target::virial}) {
    const KeywordLine line =
        logged.line(prefix + targets[kind].weight_keyword);  // "A", or "A to B"
    stage.first_weights[kind] = line.real(0, 0);
    stage.last_weights[kind] = line.real(line.count() - 1, 0);
  }
  return stage;
}

Recipe logged_recipe(const LoggedSettings& logged) {
  Recipe recipe;
  recipe.optimizer = logged.text("optimizer") == "adamw" ? UpdateRule::adamw : UpdateRule::soap;
  recipe.types_share_steps = logged.has("shared steps");
  recipe.global_batch = logged.line("global batch").integer(0, 1);
  recipe.epochs = int(logged.number("epoch"));
  recipe.seed = std::strtoull(logged.text("seed").c_str(), nullptr, 10);
  recipe.scheduler = Scheduler(std::ranges::find(scheduler_names, logged.text("lr_scheduler")) -
                               scheduler_names.begin());
  recipe.stages = {logged_stage(logged, "")};
  if (logged.has("start_stage2")) {
    Stage& second = recipe.stages.emplace_back(logged_stage(logged, "stage2_"));
    second.first_epoch = int(logged.number("start_stage2"));
    second.moves_with_epochs = second.first_epoch == recipe.epochs / 2;
  }
  recipe.stop_rate = logged.number("stop_lr");
  if (logged.has("lr_cos_restart") && recipe.scheduler == Scheduler::cosine) {
    const KeywordLine line = logged.line("lr_cos_restart");
    recipe.restarts = {line.integer(1, 0), line.integer(2, 1), line.positive(3), line.positive(4)};
  }
  recipe.early_stop = int(logged.number("early_stop"));
  recipe.max_gradient_norm = logged.number("max_grad_norm", INFINITY);
  recipe.weights_are_on_rmse = logged.text("loss") == "weighted RMSEs";
  recipe.error_limits.follow_the_run = false;
  recipe.error_limits.fixed.fill(INFINITY);
  for (int kind = 0; kind < std::min<int>(target::count, logged.line("huber_delta").count());
       ++kind) {
    recipe.error_limits.fixed[kind] = logged.line("huber_delta").positive(kind);
  }
  for (int t = 0; t < logged.line("type_weight").count(); ++t) {
    recipe.type_weights.push_back(logged.line("type_weight").real(t, 0));
  }
  recipe.force_delta = logged.number("force_delta");
  recipe.average = logged.has("weight averaging");
  recipe.freeze_descriptor = logged.has("descriptor");
  recipe.imports_scaler = logged.has("import_q_scaler");
  recipe.neighbour_headroom = logged.number("neighbor_headroom", 1.5);
  return recipe;
}

// Only what a resumed run needs: the settings that cannot have been defaults.
Request inferred_request(const LoggedSettings& logged, const Recipe& recipe, int batch_keyword) {
  Request asked;
  asked.sizes = {.cutoff = logged.text("cutoff") != "8 4",
                 .n_max = logged.text("n_max") != "6 6",
                 .basis_size = logged.text("basis_size") != "6 6",
                 .l_max = logged.text("l_max") != "4 2 0",
                 .neuron = logged.text("neuron") != "30",
                 .zbl = logged.has("zbl")};
  asked.neighbour_headroom = logged.asked("neighbor_headroom", {});
  asked.optimizer =
      recipe.optimizer != UpdateRule::soap ? std::optional(recipe.optimizer) : std::nullopt;
  asked.batch = batch_keyword > 0 ? std::optional(batch_keyword) : std::nullopt;
  asked.scheduler =
      recipe.scheduler != Scheduler::linear ? std::optional(recipe.scheduler) : std::nullopt;
  asked.stages.resize(recipe.stages.size());
  StageRequest& first = asked.stages[0];
  first.weights = {logged.asked("lambda_e", {0.01, 0.1, 2}), logged.asked("lambda_f", {1}),
                   logged.asked("lambda_v", {0.01, 0.1, 0.2})};
  first.shear = logged.asked("lambda_shear", {});
  first.weight_decay = logged.asked("weight_decay", {0, 0.01});
  asked.stop_rate = logged.asked("stop_lr", {1e-6});
  asked.max_gradient_norm = logged.asked("max_grad_norm", {});
  asked.error_limits =
      logged.has("huber_delta") ? std::optional(recipe.error_limits) : std::nullopt;
  return asked;
}

// Version 1 has no entry for the stress in some of its arrays.
ByTarget stored_by_target(const Json& values) {
  ByTarget result{};
  for (std::size_t kind = 0; kind < std::min(values.size(), result.size()); ++kind) {
    result[kind] = values.at(kind);
  }
  return result;
}

TrainState stored_state(const Json& stored, double steps_per_epoch) {
  TrainState state;
  for (const Json& epoch : stored.at("epochs")) {
    state.epochs.push_back({epoch.at("loss"), stored_by_target(epoch.at("training_rmse")),
                            stored_by_target(epoch.at("test_rmse"))});
  }
  const Json& sums = stored.at("epoch_sums");
  for (const int kind : {target::energy, target::force, target::virial, target::stress}) {
    state.epoch_sums.squares[kind] = sums.at(fmt::format("{}_squares", targets[kind].name));
    state.epoch_sums.loss[kind] = sums.value(fmt::format("{}_loss", targets[kind].name), 0.0);
  }
  const Json& schedule = stored.at("schedule");
  if (const double step = schedule.at("stage2_step"); step >= 0) {
    state.schedule.stage_starts = {int(step / steps_per_epoch)};
  }
  const auto stall = [&](const char* name) {
    return Stall{schedule.at(name).at("best"), schedule.at(name).at("epochs")};
  };
  state.schedule.rate_factor = schedule.at("rate_factor");
  state.schedule.plateau = stall("plateau");
  state.schedule.early_stop = stall("early_stop");
  state.schedule.stopped_early = schedule.at("stopped_early");
  state.schedule.recent_losses = stored_by_target(schedule.at("recent_losses"));
  stored.at("step_in_epoch").get_to(state.step_in_epoch);
  stored.at("parameters").get_to(state.parameters);
  stored.at("optimizer").get_to(state.optimizer);
  stored.at("lowest_training_loss").get_to(state.lowest_training_loss);
  stored.at("best_loss").get_to(state.best_loss);
  stored.at("best_parameters").get_to(state.best_parameters);
  stored.at("averaged_epochs").get_to(state.averaged_epochs);
  stored.at("average_parameters").get_to(state.average_parameters);
  return state;
}

}  // namespace

void from_json(const Json& stored, MigratedCheckpoint& checkpoint) {
  const LoggedSettings logged(stored.at("settings"));
  RunSettings& settings = checkpoint.settings;
  settings.architecture = logged_architecture(logged);
  settings.recipe = logged_recipe(logged);
  settings.asked = inferred_request(logged, settings.recipe, stored.at("batch_keyword"));
  for (const char* name : {"training data", "test data", "model to fine-tune"}) {
    if (logged.has(name)) {
      settings.inputs.emplace_back(name, logged.text(name));
    }
  }
  checkpoint.finished = stored.at("finished");
  checkpoint.normalization = {stored.at("mean"), stored.at("scale"), stored.at("scaler"),
                              stored.at("offsets")};

  const double frames = logged.line("training data").real(0, 1);
  const double steps_per_epoch = std::ceil(frames / settings.recipe.global_batch);
  TrainProgress& progress = checkpoint.progress;
  progress.untrained_losses = stored_by_target(stored.at("untrained_losses"));
  progress.state = stored_state(stored.at("state"), steps_per_epoch);
  if (!stored.at("last_good").is_null()) {
    progress.last_good = stored_state(stored.at("last_good"), steps_per_epoch);
  }
  progress.rollbacks = stored.at("rollbacks");
}

}  // namespace nep
