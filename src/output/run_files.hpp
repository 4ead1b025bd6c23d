#pragma once

#include "src/output/output_folder.hpp"
#include "src/output/report.hpp"
#include "src/output/summary.hpp"
#include "src/train/training_run.hpp"

namespace nep {

// What a run writes into its folder. Collective.
class RunFiles {
 public:
  RunFiles(const World& world, const Device& device, const Settings& settings,
           const OutputFolder& folder, TrainingRun& run, XyzOptions xyz, SettingList listed,
           PhaseTimes& times);

  // The files that calorine and NepTrainKit expect beside the results, and the element pairs.
  void write_inputs(const std::vector<bool>& is_validation) const;
  // loss.out, and report.html as far as it goes without predictions.
  void write_progress(const TrainState& state) const;
  // With a nep.txt that is usable as it stands.
  void write_checkpoint(Trainer& trainer) const;
  void write_decay_checkpoint(Trainer& trainer) const;
  // The copies that `save_potential` asks for, at the end of an epoch.
  void write_copy_if_due(Trainer& trainer) const;

  void write_final_models(Trainer& trainer) const;
  // Predicts the sets with nep.txt as it was saved, judges it, and returns the errors.
  std::map<std::string, Errors> write_predictions(const TrainState& state) const;

 private:
  void write_losses(const TrainState& state) const;
  Report report_of(const TrainState& state) const;
  void write_model(const std::string& name, const Network& network) const;
  void link_input(const std::string& input, const char* name) const;
  void report_forgetting(const Model& model, std::map<std::string, Errors>& errors) const;

  const World& world_;
  const Device& device_;
  const Settings& settings_;
  const OutputFolder& folder_;
  TrainingRun& run_;
  XyzOptions xyz_;
  SettingList listed_;
  PhaseTimes& times_;
};

}  // namespace nep
