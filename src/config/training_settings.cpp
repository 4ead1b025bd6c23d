#include "src/config/training_settings.hpp"

#include <algorithm>
#include <numeric>

#include "src/base/text.hpp"

namespace nep {
namespace {

bool has_word(const NepIn& nep_in, const char* keyword, const char* word) {
  const KeywordLine* const line = nep_in.find(keyword);
  return line != nullptr && equal_ignoring_case(line->word(), word);
}

std::optional<Scheduler> read_scheduler(const NepIn& nep_in) {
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
  if (nep_in.find("start_lr") != nullptr || nep_in.find("learning_rate") != nullptr ||
      nep_in.is_on("lr_cos_restart")) {
    return Scheduler::cosine;
  }
  return std::nullopt;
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

// neppo has a stage for each value of `generation`, which gives its share of the run.
std::vector<StageRequest> stages_by_generation(const NepIn& nep_in) {
  const KeywordLine* const line = nep_in.find("generation");
  std::vector<StageRequest> stages(line != nullptr ? line->count() : 1);
  if (stages.size() == 1) {
    return stages;
  }
  if (nep_in.is_on("stage2")) {
    line->fail(
        "several values of generation and `stage2 1` both divide the run into stages; keep one");
  }
  double steps = 0;
  for (int i = 0; i < line->count(); ++i) {
    stages[i].first_share = steps;
    steps += line->real(i, 1);
  }
  for (StageRequest& stage : stages) {
    stage.first_share /= steps;
  }
  return stages;
}

// Where a stage's `size` values start, in a line that gives them once or for each stage.
int first_value(const KeywordLine& line, int size, int stage, int stages) {
  if (line.count() != size && stages == 1) {
    line.expect(size, size);
  }
  if (line.count() != size && line.count() != size * stages) {
    line.fail("{} needs {}, or {} for the {} stages of `generation`", line.keyword(),
              counted(size, "value"), size * stages, stages);
  }
  return line.count() == size ? 0 : size * stage;
}

std::optional<double> stage_value(const NepIn& nep_in, const std::string& keyword, int stage,
                                  int stages) {
  const KeywordLine* const line = nep_in.find(keyword);
  return line != nullptr ? std::optional(line->real(first_value(*line, 1, stage, stages), 0))
                         : std::nullopt;
}

// Returns the line of the last weight that is given, or null.
const KeywordLine* read_weights(const NepIn& nep_in, const std::string& prefix, int number,
                                int stages, StageRequest& stage) {
  const KeywordLine* given = nullptr;
  bool all_zero = true;
  for (int kind = 0; kind < target::count; ++kind) {
    if (targets[kind].is_fitted()) {
      const std::string keyword = prefix + targets[kind].weight_keyword;
      stage.weights[kind] = stage_value(nep_in, keyword, number, stages);
      given = stage.weights[kind] ? nep_in.find(keyword) : given;
      all_zero = all_zero && stage.weights[kind] == 0.0;
    }
  }
  if (all_zero && given != nullptr) {
    given->fail("all three loss weights are 0, so there is nothing to train");
  }
  return given;
}

// GPUMD and neppo weight RMSEs. neppo's mean squares stand for those at fixed errors, of 1 meV/atom
// for energies and 30 meV/A or meV/atom for the rest.
void take_gpumd_weights(bool on_rmse, StageRequest& stage) {
  constexpr ByTarget usual{1, 1, 0.1};
  constexpr ByTarget square_factors{30, 1, 1};
  for (int kind = 0; kind < target::count; ++kind) {
    stage.weights[kind] =
        stage.weights[kind].value_or(usual[kind]) * (on_rmse ? 1 : square_factors[kind]);
  }
}

void read_rates(const NepIn& nep_in, Request& request) {
  const int stages = int(request.stages.size());
  request.stop_rate = nep_in.real("stop_lr");
  request.stages[0].rate =
      nep_in.find("lr") != nullptr ? nep_in.real("lr") : nep_in.real("start_lr");
  const KeywordLine* const line = nep_in.find("learning_rate");
  if (line == nullptr) {
    return;
  }
  for (const char* rival : {"lr", "start_lr", "stop_lr", "lr_scheduler"}) {
    if (nep_in.find(rival) != nullptr) {
      line->fail("learning_rate and {} both set the rate; keep one", rival);
    }
  }
  request.scheduler = Scheduler::cosine;
  for (int i = 0; i < stages; ++i) {
    const int first = first_value(*line, 2, i, stages);
    request.stages[i].rate = line->positive(first);
    (line->count() == 2 ? request.stop_rate : request.stages[i].end_rate) =
        line->positive(first + 1);
  }
}

void read_stages(const NepIn& nep_in, Request& request) {
  request.stages = stages_by_generation(nep_in);
  const int stages = int(request.stages.size());
  for (int i = 0; i < stages; ++i) {
    StageRequest& stage = request.stages[i];
    stage.shear = stage_value(nep_in, "lambda_shear", i, stages);
    stage.weight_decay = stage_value(nep_in, "weight_decay", i, stages);
    if (read_weights(nep_in, "", i, stages, stage) != nullptr && follows_gpumd(request.dialect)) {
      request.weights_are_on_rmse = request.dialect == Dialect::gpumd;
      request.weights_are_on_rmse |= has_word(nep_in, "loss_form", "rmse");
      take_gpumd_weights(request.weights_are_on_rmse, stage);
    } else if (has_word(nep_in, "loss_form", "rmse")) {
      request.weights_are_on_rmse = true;
      take_gpumd_weights(true, stage);
    }
  }
  read_rates(nep_in, request);
  request.stages[0].patience = nep_in.integer("scheduler_patience");
  request.stages[0].factor = nep_in.real("scheduler_factor");
  if (nep_in.is_on("stage2")) {
    request.forces_first = true;
    StageRequest& second = request.stages.emplace_back();
    read_weights(nep_in, "stage2_", 0, 1, second);
    second.rate = nep_in.real("stage2_lr");
    second.patience = nep_in.integer("stage2_scheduler_patience");
    second.factor = nep_in.real("stage2_scheduler_factor");
    second.first_epoch = nep_in.integer("start_stage2");
    second.first_share = 0.5;
  }
}

std::optional<ErrorLimits> read_error_limits(const NepIn& nep_in) {
  const KeywordLine* const line = nep_in.find("huber_delta");
  if (line == nullptr) {
    return std::nullopt;
  }
  ErrorLimits limits{has_word(nep_in, "huber_delta", "auto"), {}};
  limits.fixed.fill(INFINITY);
  for (int kind = 0; line->count() > 1 && kind < line->count(); ++kind) {
    limits.fixed[kind] = line->positive(kind);
  }
  return limits;
}

std::vector<double> read_element_weights(const NepIn& nep_in) {
  const KeywordLine* const line = nep_in.find("type_weight");
  if (line == nullptr) {
    return {};
  }
  if (nep_in.find("type") == nullptr) {
    line->fail("type_weight needs a `type` line");
  }
  const std::vector<int> listed = nep_in.find("type")->elements();
  line->expect(int(listed.size()), int(listed.size()));
  std::vector<double> weights(element_count + 1, 1);
  for (int i = 0; i < line->count(); ++i) {
    weights[listed[i]] = line->real(i, 0, 1e6);
  }
  return weights;
}

}  // namespace

Request requested_training(const NepIn& nep_in) {
  const auto has = [&](const char* keyword) { return nep_in.find(keyword) != nullptr; };
  Request request;
  request.dialect = nep_in.dialect();
  request.sizes = {.cutoff = has("cutoff"),
                   .n_max = has("n_max"),
                   .basis_size = has("basis_size"),
                   .l_max = has("l_max"),
                   .neuron = has("neuron"),
                   .zbl = has("zbl")};
  request.neighbour_headroom = nep_in.real("neighbor_headroom");
  request.imports_scaler = nep_in.is_on("import_q_scaler");
  if (has("optimizer")) {
    request.optimizer =
        has_word(nep_in, "optimizer", "adamw") ? UpdateRule::adamw : UpdateRule::soap;
  }
  request.batch = nep_in.integer("batch");
  request.batch_meaning = nep_in.is_for_evolution()        ? BatchMeaning::nothing
                          : follows_gpumd(request.dialect) ? BatchMeaning::frames_in_all
                                                           : BatchMeaning::frames_per_rank;
  request.epochs = nep_in.integer("epoch");
  if (const double seed = nep_in.real("seed").value_or(-1); seed >= 0) {
    request.seed = std::uint64_t(seed);
  }
  request.scheduler = read_scheduler(nep_in);
  read_stages(nep_in, request);
  if (request.scheduler == Scheduler::cosine && !request.stages[0].end_rate) {
    request.restarts = read_restarts(nep_in);
  }
  request.max_gradient_norm = nep_in.real("max_grad_norm");
  request.early_stop = nep_in.integer("early_stop").value_or(0);
  request.error_limits = read_error_limits(nep_in);
  request.element_weights = read_element_weights(nep_in);
  request.force_delta = nep_in.real("force_delta").value_or(0);
  return request;
}

std::vector<std::string> unused_keywords(const NepIn& nep_in, const Request& request) {
  std::vector<std::string> unused = nep_in.idle_keywords();
  if (request.stages.size() > 1 && !request.forces_first) {
    std::erase(unused, "generation");
  }
  const auto note = [&](const std::string& keyword, bool is_unused, const char* reason) {
    if (is_unused && nep_in.find(keyword) != nullptr) {
      unused.push_back(fmt::format("{} ({})", keyword, reason));
    }
  };
  note("batch", request.batch_meaning == BatchMeaning::nothing,
       "without `epoch` it counts frames for each generation");
  note("energy_shift", !nep_in.is_on("energy_shift"), "offsets are always fitted");
  note("output_descriptor", nep_in.is_on("output_descriptor") && !nep_in.is_on("prediction"),
       "it needs `prediction 1`");
  note("use_typewise_cutoff_zbl", nep_in.find("zbl") == nullptr, "it needs `zbl`");
  note("seed", nep_in.real("seed") < 0.0, "runs are always seeded, with 1 by default");
  note("start_lr", nep_in.find("lr") != nullptr, "`lr` sets the rate");
  note("lr_cos_restart", nep_in.is_on("lr_cos_restart") && !request.restarts,
       "it needs `lr_scheduler cosine`");
  note("import_q_scaler", request.imports_scaler && request.fine_tuning,
       "the model to fine-tune gives the scales");
  const bool drops =
      request.scheduler == Scheduler::plateau || request.scheduler == Scheduler::step;
  for (const std::string_view name : NepIn::known_keywords()) {
    const bool lacks_stage =
        name.find("stage2") != std::string::npos && name != "stage2" && !request.forces_first;
    note(std::string(name), lacks_stage, "it needs `stage2 1`");
    note(std::string(name), !lacks_stage && !drops && name.find("scheduler_") != std::string::npos,
         "it needs `lr_scheduler plateau` or `step`");
  }
  return unused;
}

}  // namespace nep
