#pragma once

#include <optional>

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
  ScheduleState schedule;
  std::vector<float> parameters, optimizer;

  double lowest_training_loss = std::numeric_limits<double>::infinity();
  double best_loss = std::numeric_limits<double>::infinity();  // on the test set, if there is one
  std::vector<float> best_parameters;
  int averaged_epochs = 0;
  std::vector<float> average_parameters;
};

struct Checkpoint {
  SettingList settings;
  int global_batch = 0, epochs = 0;
  int batch_keyword = 0;  // as nep.in gave it, or 0
  bool finished = false;

  // Fixed at the start of the run.
  std::vector<float> mean, scale, scaler;
  std::vector<double> offsets;
  ByTarget untrained_losses{};

  TrainState state;
  std::optional<TrainState> last_good;  // to roll back to
  int rollbacks = 0;
};

}  // namespace nep
