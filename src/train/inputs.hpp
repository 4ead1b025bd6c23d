// Everything that nep_train reads, checked.
#pragma once

#include "src/base/stopwatch.hpp"
#include "src/config/recipe.hpp"
#include "src/config/train_options.hpp"
#include "src/train/loss_terms.hpp"

namespace nep {

struct Settings {
  TrainOptions options;  // with the files that nep.in or the defaults name filled in
  NepIn nep_in;
  std::optional<Model> parent;  // to fine-tune
  Architecture requested;       // nep.in's, or the parent's; for all the listed elements

  std::uint64_t seed() const;
  std::vector<std::filesystem::path> input_files() const;
  // By Source.
  std::vector<std::string> xyz_files() const {
    return {options.train_xyz, options.test_xyz, options.replay};
  }
};

// Both are collective.
NepIn read_nep_in(const World& world, const TrainOptions& options);
Settings read_settings(const World& world, const TrainOptions& options, NepIn nep_in);

// This rank's frames, in the order of their files.
struct Frames {
  std::vector<Frame> training, test;
  std::vector<Frame> held_back;              // from the replay file, to measure forgetting
  std::vector<bool> is_validation;           // for every frame of the file, with --valid-ratio
  LabelCounts training_counts, test_counts;  // over all ranks, as is the rest
  std::vector<int> elements;                 // that the model will have, in order
  ElementSet trained_elements;
  XyzOptions xyz;  // as the files were read
  SettingList fingerprints;
};

// Collective. `memory` is what a rank may fill, in bytes.
Frames read_frames(const World& world, const Settings& settings, double memory, PhaseTimes& times);

}  // namespace nep
