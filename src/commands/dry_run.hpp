#pragma once

#include "src/commands/predict_command.hpp"
#include "src/prepare/training_run.hpp"

namespace nep {

// `nep_train --check`: tests the ranks and the kernels, and estimates the time. Writes nothing.
void dry_run(const Machine& machine, const TrainingRun& run);
// The same with `prediction 1`: reads the model and the frames.
void dry_run(const World& world, const PredictOptions& options);

}  // namespace nep
