#pragma once

#include "src/analysis/audit.hpp"

namespace nep {

// Looks for frames of one source that are unphysical, or far from the rest of it. Collective.
void check_labels(const World& world, std::span<const Frame> frames,
                  std::span<const FrameClues> clues, Source source, const std::string& file,
                  Findings& findings);

}  // namespace nep
