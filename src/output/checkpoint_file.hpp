// A checkpoint on disk. docs/files.md gives the format.
#pragma once

#include <filesystem>

#include "src/train/train_state.hpp"

namespace nep {

std::string encode_checkpoint(const Checkpoint& checkpoint);
// `file` is for messages.
Checkpoint decode_checkpoint(std::string_view bytes, std::string_view file);

Checkpoint read_checkpoint(const std::filesystem::path& path);

}  // namespace nep
