// What a verdict rests on: hot and squeezed runs, and the elastic constants of crystals.
#pragma once

#include "src/physics/dynamics.hpp"
#include "src/physics/elasticity.hpp"

namespace nep {

struct Crystal {
  Frame frame;
  // The user's own, or the data's word that it is stable: the lowest of many frames, and at rest.
  bool must_be_stable = false;
  bool is_at_rest = false;
  bool is_probe = false;  // from --probe
};

struct TrialRun {
  std::string name;  // of the start frame
  int atoms = 0;
  Conditions conditions;
  Trajectory::Fate fate{};
  Reading last;

  bool is_squeezed() const { return conditions.volume.last < 1; }
  bool has_collapsed() const { return fate != Trajectory::Fate::finished; }
  double share_done() const { return double(last.step) / conditions.steps; }
};

struct CrystalTrial {
  std::string name;
  bool must_be_stable = false;
  Elasticity elasticity;
  // Of the frame's own cell, once relaxed.
  Vector lengths{}, angles{};  // angstrom, degrees
  double volume_change = 0;    // as a share
};

struct Trials {
  std::vector<TrialRun> runs;  // the worst first
  std::vector<CrystalTrial> crystals;
  int elements_run = 0, elements = 0;  // in the runs, and in the model
  bool lacked_time = false;            // for even the first frame's runs
};

// The trials are bounded by counted work, so that they repeat. After training, that is a share of
// the training's.
struct TrainingWork {
  double atom_steps;
  double cores;  // that shared them
};

// `to_heat` and `crystals` are in the order of their worth. The frames are small, so it uses the
// CPU. Without `training`, the first frame's runs are made whatever they cost, as probes always
// are.
Trials run_trials(const Model& model, const std::vector<Frame>& to_heat,
                  const std::vector<Crystal>& crystals, std::optional<TrainingWork> training);

}  // namespace nep
