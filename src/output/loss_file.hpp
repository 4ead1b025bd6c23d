#pragma once

#include "src/train/train_state.hpp"

namespace nep {

// loss.out, in GPUMD's columns for GPUMD's dialect and otherwise in TorchNEP's.
std::string format_loss_file(const std::vector<EpochRecord>& epochs, Dialect dialect,
                             bool has_test);

}  // namespace nep
