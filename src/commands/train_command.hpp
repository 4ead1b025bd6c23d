#pragma once

#include "src/config/train_options.hpp"

namespace nep {

// All of nep_train. Returns the exit status.
int run_training(const World& world, const TrainOptions& options);

}  // namespace nep
