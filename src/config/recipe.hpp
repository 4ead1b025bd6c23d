// How to train: nep.in's training keywords, with defaults from the size of the data.
#pragma once

#include <limits>
#include <utility>
#include <vector>

#include "src/config/nep_in.hpp"
#include "src/data/targets.hpp"

namespace nep {

enum class UpdateRule { soap, adamw };
enum class Scheduler { linear, cosine, plateau, step };

// Up to this many types, SOAP takes all the c of a centre type as one matrix.
inline constexpr int most_types_in_one_matrix = 6;

struct Stage {
  double rate = 0;
  // The loss weights move geometrically from the first to the last over the run.
  ByTarget first_weights{}, last_weights{};
  int patience = 0;  // epochs, for the plateau and step schedules
  double factor = 1;
};

struct CosineRestarts {
  int warm_up_epochs, period;
  double growth, decay;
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
  Stage stage1;
  std::optional<Stage> stage2;
  int stage2_epoch = 0;  // epochs before it
  double stop_rate = 0;
  std::optional<CosineRestarts> restarts;
  int early_stop = 0;

  bool weights_are_on_rmse = false;  // as in GPUMD's nep; otherwise on mean squares
  double shear = 1;
  ByTarget huber{};
  double weight_decay = 0;
  double max_gradient_norm = 0;

  bool average = false;  // over the last epochs
  bool fine_tuning = false;
  bool freeze_descriptor = false;
};

struct ProblemSize {
  std::int64_t frames, atoms;
  int types;
  double types_in_a_frame;  // on average
  double basis;             // the mean of the radial and the angular basis
  bool all_types_occur = true;
};

// What the command line, or a checkpoint, fixes.
struct RecipeOverrides {
  std::uint64_t seed = 0;
  std::optional<int> global_batch, epochs;
  bool average = false;
  bool fine_tuning = false;
  bool freeze_descriptor = false;
};

Recipe make_recipe(const NepIn& nep_in, const ProblemSize& size, int ranks,
                   const RecipeOverrides& overrides);

// Names and values, for the log and to tell whether a checkpoint belongs to this run.
using SettingList = std::vector<std::pair<std::string, std::string>>;

SettingList list_settings(const Architecture& architecture);
SettingList list_settings(const Recipe& recipe);

}  // namespace nep
