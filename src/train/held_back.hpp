#pragma once

#include "src/base/findings.hpp"
#include "src/train/trainer.hpp"

namespace nep {

// Names the training frames whose errors with `network` are so large that the loss has held them
// back. Collective.
Findings find_held_back_frames(const World& world, Trainer& trainer, const FrameStore& store,
                               const Network& network, const std::vector<std::string>& files);

}  // namespace nep
