#pragma once

#include <filesystem>

#include "src/analysis/trial_frames.hpp"
#include "src/base/stopwatch.hpp"
#include "src/output/prediction_rows.hpp"
#include "src/output/report.hpp"
#include "src/parallel/device.hpp"
#include "src/parallel/file_shard.hpp"

namespace nep {

struct PredictionJob {
  std::string xyz;
  XyzOptions options;
  std::filesystem::path folder;
  std::string name;   // as in energy_NAME.out
  std::string title;  // as in "Test set"
  RowOptions rows{};
  Notes notes = Notes::log;
  std::string original{};  // if `xyz` is a copy, the file that findings name
  bool for_a_verdict = false;

  std::vector<std::filesystem::path> outputs() const;
  // The files that it would write only with other RowOptions.
  std::vector<std::filesystem::path> unwanted_outputs() const;
};

struct PredictedFile {
  JudgedSet judged;
  // For the scans of stability and the verdict.
  ShortestDistances shortest;  // within the angular cutoff
  TrialFrames trial_frames;
};

// Streams a file through the model into the job's outputs, in bounded memory. Collective.
PredictedFile predict_file(const World& world, const Device& device, const Model& model,
                           const PredictionJob& job, PhaseTimes& times);

// The errors and the suspect labels.
void log_judgement(const JudgedSet& set);

// On the probes if there are any, and else on the file's crystals. Not collective.
Verdict verdict_for(const Model& model, const TrialFrames& frames, const Errors& errors,
                    const std::vector<Crystal>& probes, std::optional<TrainingWork> training);

}  // namespace nep
