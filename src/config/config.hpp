// nep.in and the command line of nep_train, parsed once and checked.
#pragma once

#include "src/config/train_options.hpp"
#include "src/model/model.hpp"

namespace nep {

// The copies of the model that `save_potential` asks for.
struct SavedCopies {
  double interval = 0;      // in epochs; 0 for none
  bool is_a_share = false;  // of the run instead
  bool dated = false;
};

// What `prediction 1` asks for in place of training.
struct PredictionRequest {
  std::string nep_txt;
  int output_descriptor;  // as in nep.in
};

struct Config {
  TrainOptions options;  // with the files that nep.in or the defaults name filled in
  std::optional<PredictionRequest> prediction;  // the rest is then unset

  Request request;
  std::optional<Model> parent;  // to fine-tune
  Architecture architecture;    // nep.in's, or the parent's; for all the listed elements
  bool lists_elements = false;  // in a `type` line
  std::vector<float> imported_scaler;
  SavedCopies copies;

  std::vector<std::filesystem::path> input_files() const {
    return {options.nep_in, options.train_xyz, options.test_xyz,
            options.replay, options.finetune,  options.probe_xyz};
  }
  // By Source.
  std::vector<std::string> xyz_files() const {
    return {options.train_xyz, options.test_xyz, options.replay};
  }
};

// Collective. Logs the dialect, and what in the file has no effect.
Config read_config(const World& world, const TrainOptions& options);

std::vector<std::string_view> nep_in_keywords();

}  // namespace nep
