// The model before the first step. All of these are collective.
#pragma once

#include "src/config/config.hpp"
#include "src/config/recipe.hpp"
#include "src/prepare/offset_fit.hpp"
#include "src/prepare/survey.hpp"

namespace nep {

struct StartingModel {
  Model model;            // random, or adapted from the parent
  bool separate_offsets;  // whether the types may have different energy offsets
};

StartingModel choose_model(const World& world, const Config& config, const RunSettings& settings,
                           bool compositions_differ);

// For nep.txt: the training set's largest counts with headroom, and at least the parent's.
NeighbourCounts neighbour_counts(NeighbourCounts most, NeighbourCounts parent, double headroom);

// [t * types + u]: the pairs that neither the training frames nor the parent have seen. Logs them.
std::vector<bool> find_unseen_pairs(const Architecture& architecture,
                                    const ShortestDistances& shortest,
                                    const std::optional<Model>& parent);

// The model's offsets, refitted to the training frames.
std::vector<double> fitted_offsets(const World& world, const Device& device, const Config& config,
                                   const StartingModel& start, std::span<const Frame> training,
                                   const Survey& survey, const OffsetFit& fit);

}  // namespace nep
