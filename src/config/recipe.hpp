// How to train: a Request, with defaults from the size of the data.
#pragma once

#include <limits>
#include <utility>
#include <vector>

#include "src/config/request.hpp"
#include "src/model/architecture.hpp"

namespace nep {

// Up to this many types, SOAP takes all the c of a centre type as one matrix.
inline constexpr int most_types_in_one_matrix = 6;

struct Stage {
  int first_epoch = 0;             // epochs before it
  bool moves_with_epochs = false;  // since that is a share of the run
  double rate = 0;
  std::optional<double> end_rate;  // makes the stage a cosine of its own
  // The loss weights move geometrically from the first to the last over the run.
  ByTarget first_weights{}, last_weights{};
  double shear = 1;
  double weight_decay = 0;
  int patience = 0;  // epochs, for the plateau and step schedules
  double factor = 1;
};

struct Recipe {
  UpdateRule optimizer = UpdateRule::soap;
  // Types start alike and take part of each step together, so that rare elements and pairs learn
  // from the others.
  bool types_share_steps = false;
  int global_batch = 0;
  int epochs = 0;
  std::uint64_t seed = 0;

  Scheduler scheduler = Scheduler::linear;
  std::vector<Stage> stages;
  double stop_rate = 0;
  std::optional<CosineRestarts> restarts;
  int early_stop = 0;
  double max_gradient_norm = INFINITY;

  bool weights_are_on_rmse = false;  // as in GPUMD's nep; otherwise on mean squares
  ErrorLimits error_limits;
  std::vector<double> type_weights;  // of the force errors; empty for all 1
  double force_delta = 0;

  bool average = false;  // over the last epochs
  bool freeze_descriptor = false;
  bool imports_scaler = false;
  double neighbour_headroom = 0;
};

// Everything that decides a run's result.
struct RunSettings {
  Request asked;
  Architecture architecture;  // for the elements that the model keeps; `neurons` is that of nep.txt
  Recipe recipe;
  // Names and checksums of the frames, and of the model to fine-tune.
  std::vector<std::pair<std::string, std::string>> inputs;
};

struct ProblemSize {
  std::int64_t frames, atoms;
  double types_in_a_frame;  // on average
  bool all_types_occur = true;
};

struct Ranks {
  int count = 1;
  bool have_gpus = false;
};

// `kept_batch` is the global batch of a run that is resumed.
Recipe make_recipe(const Request& request, const Architecture& architecture,
                   const ProblemSize& size, Ranks ranks,
                   std::optional<int> kept_batch = std::nullopt);

inline constexpr double small_speed_up = 1.5;
// The fewest GPUs on which no number of them would gain more than that, by estimate.
int useful_gpus(const Architecture& architecture, const ProblemSize& size);

// Where a stage begins in a run of so many epochs.
int first_epoch_of(const StageRequest& stage, int epochs);

// `now`, but with the values of `earlier` for whatever both leave to the defaults. So a run resumes
// as it began, even after a default has changed.
RunSettings with_earlier_defaults(RunSettings now, const RunSettings& earlier);

}  // namespace nep
