#pragma once

#include "src/parallel/device.hpp"
#include "src/train/survey.hpp"

namespace nep {

struct MemoryPlan {
  int cached_frames;          // that keep their pairs and moments
  std::int64_t window_atoms;  // rebuilt at a time
};

// What a rank may fill on the host, in bytes.
double host_budget(const Device& device, std::optional<double> cap);

// Collective; logs the plan. The first `training` frames are the training frames.
MemoryPlan plan_memory(const World& world, const Device& device, std::optional<double> cap,
                       std::span<const Frame> frames, std::size_t training, const Survey& survey,
                       const Shape& shape, std::int64_t steps_per_epoch);

}  // namespace nep
