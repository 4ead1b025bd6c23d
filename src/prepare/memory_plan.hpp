#pragma once

#include "src/parallel/device.hpp"
#include "src/prepare/survey.hpp"

namespace nep {

struct MemoryPlan {
  int cached_frames;          // that keep their pairs and moments
  std::int64_t window_atoms;  // rebuilt at a time
};

// What a rank may fill, in bytes: on the host, and where the back end computes. Ask before the
// frames are read.
double host_budget(const Device& device, std::optional<double> cap);
double backend_budget(const Device& device, std::optional<double> cap);

struct MemoryOffer {
  double bytes;
  bool is_the_hosts;  // so the frames as they were read, and the Trainer, take their part of it
  MemoryNeeds needs;
};

// Collective; logs the plan. The first `training` frames are the training frames.
MemoryPlan plan_memory(const World& world, const MemoryOffer& offer, std::span<const Frame> frames,
                       std::size_t training, const Survey& survey, const Shape& shape,
                       std::int64_t steps_per_epoch);

}  // namespace nep
