// Reads the checkpoints of release 0.1.0.
#pragma once

#include "src/base/sealed_file.hpp"
#include "src/train/train_state.hpp"

namespace nep {

struct MigratedCheckpoint : Checkpoint {};

void from_json(const nlohmann::json& stored, MigratedCheckpoint& checkpoint);

}  // namespace nep
