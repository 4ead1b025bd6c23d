#pragma once

#include "src/train/training_run.hpp"

namespace nep {

// `nep_train --check`: tests the ranks and the kernels, and estimates the time. Writes nothing.
void dry_run(const World& world, const Device& device, TrainingRun& run);

}  // namespace nep
