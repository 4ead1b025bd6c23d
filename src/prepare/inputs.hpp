// The frames that nep_train reads, checked.
#pragma once

#include "src/base/stopwatch.hpp"
#include "src/config/config.hpp"
#include "src/config/recipe.hpp"
#include "src/train/loss_terms.hpp"

namespace nep {

// What a run must remember of its files, to copy the frames that it was trained on.
struct FramesRead {
  XyzOptions xyz;                   // as the files were read
  std::vector<bool> is_validation;  // for every frame of the file, with --valid-ratio
  std::int64_t training_digest = 0,
               test_digest = 0;  // sums of digest_of(), without the replay file
};

// Of everything that training reads of a frame, but not of its place. Sums of these do not
// overflow.
std::int64_t digest_of(Frame& frame);

// This rank's frames, in the order of their files.
struct Frames {
  std::vector<Frame> training, test;
  std::vector<Frame> unreplayed;             // from the replay file, to measure forgetting
  LabelCounts training_counts, test_counts;  // over all ranks, as is the rest
  std::vector<int> elements;                 // that the model will have, in order
  ElementSet trained_elements;
  FramesRead read;

  ProblemSize problem_size() const {
    return {.frames = std::int64_t(training_counts.frames),
            .atoms = std::int64_t(training_counts.atoms),
            .types_in_a_frame = training_counts.elements / training_counts.frames,
            .all_types_occur = trained_elements.count() == elements.size()};
  }
};

// Collective. `memory` is what a rank may fill, in bytes.
Frames read_frames(const World& world, const Config& config, double memory, PhaseTimes& times);

// Collective. Fills in the defaults that follow from the frames.
RunSettings resolve_settings(const World& world, const Device& device, const Config& config,
                             const Frames& frames, std::optional<int> kept_batch);

}  // namespace nep
