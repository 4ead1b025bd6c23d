// All that changes when a run is given more epochs than it had.
#pragma once

#include "src/train/train_state.hpp"

namespace nep {

// The last epochs of a run, whose weights --swa averages, begin after so many.
int epochs_before_average(const Recipe& recipe);

// Goes back to where the two runs part, and drops what the longer one would not have done yet.
TrainProgress extended(TrainProgress progress, const Recipe& shorter, const Recipe& longer);

}  // namespace nep
