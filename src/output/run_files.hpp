#pragma once

#include "src/output/frame_copies.hpp"
#include "src/output/report.hpp"
#include "src/output/summary.hpp"
#include "src/prepare/training_run.hpp"

namespace nep {

// What a run writes into its folder. Collective.
class RunFiles {
 public:
  // `identity` is the run's checkpoint without any progress. Writes the files that calorine and
  // NepTrainKit expect beside the results, and the element pairs.
  RunFiles(const Machine& machine, const Config& config, const OutputFolder& folder,
           const TrainingRun& run, Checkpoint identity, const FramesRead& read, PhaseTimes& times);

  // loss.out, and report.html as far as it goes without predictions.
  void write_progress(const TrainState& state) const;
  void write_checkpoint(TrainProgress progress, bool finished = false) const;
  // A checkpoint, and a nep.txt that is usable as it stands.
  void save(Trainer& trainer) const;
  // At the end of an epoch: the copies that `save_potential` asks for, and the checkpoint from
  // which a longer run would go on.
  void write_copies_if_due(Trainer& trainer) const;

  // Returns what there is to say of the frames that the loss held back.
  Findings write_final_models(Trainer& trainer) const;
  // Predicts the sets with nep.txt as it was saved, and judges it.
  Judgement write_predictions(const TrainState& state, const Findings& held_back,
                              const std::vector<Crystal>& probes) const;

 private:
  void write_losses(const TrainState& state) const;
  Report report_of(const TrainState& state) const;
  Model model_with(const Network& network) const;
  void write_model(const std::string& name, const Network& network) const;
  void write_main_model(const Network& network) const;
  void report_forgetting(const Model& model, std::map<std::string, Errors>& errors) const;

  const World& world_;
  const Device& device_;
  const Config& config_;
  const OutputFolder& folder_;
  const TrainingRun& run_;
  Checkpoint identity_;
  XyzOptions xyz_;
  FrameCopies copies_;
  PhaseTimes& times_;
};

}  // namespace nep
