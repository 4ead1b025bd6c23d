#pragma once

#include <span>

#include "src/analysis/culprits.hpp"
#include "src/data/frame.hpp"

namespace nep {

// Finds the frames that repeat the geometry of an earlier one, on any rank: within a file, and
// test frames that are also trained on. Collective.
void find_duplicates(const World& world, std::span<const Frame> frames,
                     const std::vector<std::string>& files, Findings& findings);

}  // namespace nep
