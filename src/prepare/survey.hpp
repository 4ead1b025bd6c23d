// One pass over the geometry before training. It finds every fault that the neighbour search can.
#pragma once

#include "src/analysis/audit.hpp"
#include "src/backend/evaluator.hpp"
#include "src/backend/shortest_distances.hpp"
#include "src/parallel/world.hpp"
#include "src/prepare/unusual_frames.hpp"

namespace nep {

struct Survey {
  // For each of this rank's frames:
  std::vector<double> zbl_energy;
  std::vector<std::size_t> cached_bytes;
  std::vector<Packing> packings;
  std::vector<FrameClues> clues;  // but for the energies

  // Over the training frames of all ranks:
  NeighbourCounts most_neighbours;
  ShortestDistances shortest;  // within the radial cutoff
};

// The first `training` frames are the training frames. `preparer` has zero offsets.
Survey survey_frames(const World& world, std::span<const Frame> frames, std::size_t training,
                     const FramePreparer& preparer, const Evaluator& evaluator, int types);

}  // namespace nep
