// What the user asked of a training run. Whatever is unset is left to the defaults.
#pragma once

#include <optional>
#include <vector>

#include "src/data/targets.hpp"

namespace nep {

enum class Dialect { torchnep, gpumd, gnep, neppo };

const char* dialect_name(Dialect dialect);
// neppo takes GPUMD's defaults for the model, and writes its loss.out.
inline bool follows_gpumd(Dialect dialect) {
  return dialect == Dialect::gpumd || dialect == Dialect::neppo;
}

enum class UpdateRule { soap, adamw };
enum class Scheduler { linear, cosine, plateau, step };
inline constexpr std::array scheduler_names{"linear", "cosine", "plateau", "step"};

enum class BatchMeaning { frames_per_rank, frames_in_all, nothing };

struct CosineRestarts {
  int warm_up_epochs, period;
  double growth, decay;
};

// The errors past which the loss stops growing as their square.
struct ErrorLimits {
  bool follow_the_run = true;  // so they are set anew after each epoch
  ByTarget fixed{};            // otherwise; infinite for plain squares
};

struct StageRequest {
  std::optional<double> rate;
  std::optional<double> end_rate;  // makes the stage a cosine of its own
  std::array<std::optional<double>, target::count> weights;
  std::optional<double> shear, weight_decay;
  std::optional<int> patience;
  std::optional<double> factor;
  std::optional<int> first_epoch;
  double first_share = 0;  // of the epochs, without `first_epoch`
};

// Which of the model's keywords nep.in gives.
struct SizesGiven {
  bool cutoff = false, n_max = false, basis_size = false, l_max = false, neuron = false,
       zbl = false;
};

struct Request {
  Dialect dialect = Dialect::torchnep;
  SizesGiven sizes;
  std::optional<double> neighbour_headroom;
  bool imports_scaler = false;

  std::optional<UpdateRule> optimizer;
  std::optional<int> batch;
  BatchMeaning batch_meaning = BatchMeaning::frames_per_rank;
  std::optional<int> epochs;
  std::uint64_t seed = 1;

  std::optional<Scheduler> scheduler;
  std::vector<StageRequest> stages{1};
  bool forces_first = false;  // TorchNEP's two stages, which have default weights of their own
  std::optional<CosineRestarts> restarts;
  std::optional<double> stop_rate, max_gradient_norm;
  int early_stop = 0;

  bool weights_are_on_rmse = false;
  std::optional<ErrorLimits> error_limits;
  std::vector<double> element_weights;  // by atomic number; empty for all 1
  double force_delta = 0;

  bool average = false;
  bool fine_tuning = false;
  bool freeze_descriptor = false;

  bool sets_batch() const { return batch && batch_meaning != BatchMeaning::nothing; }
};

}  // namespace nep
