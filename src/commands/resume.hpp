// Whether and where an earlier run in the folder goes on.
#pragma once

#include "src/output/output_folder.hpp"
#include "src/train/inputs.hpp"

namespace nep {

// The checkpoint that the command refers to. Without one, the folder must be free of results.
std::optional<Checkpoint> checkpoint_to_resume(const World& world, const TrainOptions& options,
                                               const OutputFolder& folder);

// Fails, on all ranks alike, and says what changed, unless the lists agree.
void check_same_run(const SettingList& earlier, const SettingList& now, const OutputFolder& folder);

// Where to go on from when the run is to have more epochs than it had.
Checkpoint checkpoint_to_extend(const World& world, Checkpoint last, int last_epoch_before_decay,
                                const OutputFolder& folder);

}  // namespace nep
