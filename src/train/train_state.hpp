#pragma once

#include <optional>

#include "src/train/outliers.hpp"
#include "src/train/schedule.hpp"

namespace nep {

// One row of loss.out.
struct EpochRecord {
  double loss = 0;
  ByTarget training_rmse{}, test_rmse{};
};

// Everything that changes during training. It is the same on every rank.
struct TrainState {
  std::vector<EpochRecord> epochs;
  std::int64_t step_in_epoch = 0;
  LossSums epoch_sums{};
  ErrorSpread epoch_errors;
  ScheduleState schedule;
  std::vector<float> parameters, optimizer;

  double lowest_training_loss = std::numeric_limits<double>::infinity();
  double best_loss = std::numeric_limits<double>::infinity();  // on the test set, if there is one
  std::vector<float> best_parameters;
  int averaged_epochs = 0;
  std::vector<float> average_parameters;
};

// How the network's inputs and the energies are centred and scaled. Fixed at the start of a run.
struct Normalization {
  std::vector<float> mean, scale, scaler;
  std::vector<double> offsets;

  bool operator==(const Normalization&) const = default;
};

// All that a Trainer needs to go on.
struct TrainProgress {
  ByTarget untrained_losses{};
  TrainState state;
  std::optional<TrainState> last_good;  // to roll back to
  // At last_common_epoch(), once that has passed. A longer run goes on from here.
  std::optional<TrainState> branch;
  int rollbacks = 0;

  bool has_begun() const { return !state.parameters.empty(); }
};

// The options that a run was launched with, by which a requeued job knows its own checkpoint.
struct Origin {
  bool fresh = false;
  std::string resumed_from;  // the full path given to --resume
};

struct Checkpoint {
  RunSettings settings;
  std::optional<Origin> origin;  // unknown for format version 1
  bool finished = false;
  Normalization normalization;
  TrainProgress progress;
};

}  // namespace nep
