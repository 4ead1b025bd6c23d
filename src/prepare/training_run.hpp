// From frames as they were read to a back end that is ready for the first step.
#pragma once

#include <memory>

#include "src/prepare/inputs.hpp"
#include "src/prepare/survey.hpp"
#include "src/train/trainer.hpp"

namespace nep {

// Each part refers to those before it.
struct TrainingBackend {
  std::unique_ptr<Evaluator> evaluator;
  std::unique_ptr<AllReduce> all_reduce;
  std::unique_ptr<Gradient> gradient;
  FrameStore store;
};

struct TrainingRun {
  TrainingPlan plan;
  Model model;  // at the start; any other network of the run can take its network's place
  ShortestDistances shortest;  // of the training frames
  Audit audit;
  std::vector<Frame> unreplayed;             // on this run's energy zero
  std::unique_ptr<TrainingBackend> backend;  // holds nearly all the memory

  Normalization normalization() const {
    return {model.network.mean, model.network.scale, model.scaler, model.offsets};
  }
  Trainer make_trainer(const World& world, TrainProgress progress, PhaseTimes& times) const {
    return {world, backend->store, *backend->gradient, plan, model.network, std::move(progress),
            times};
  }
};

// What a rank has to work with.
struct Machine {
  const World& world;
  const Device& device;
  double backend_bytes;
};

// Collective. With `earlier`, the offsets and the inputs' normalization are those.
TrainingRun prepare_run(const Machine& machine, const Config& config, const RunSettings& settings,
                        Frames frames, const std::optional<Normalization>& earlier,
                        PhaseTimes& times);

// Compares one batch's gradient with the CPU's, and stops if they disagree. Collective.
void check_gpu_gradient(const Machine& machine, const TrainingRun& run);

}  // namespace nep
