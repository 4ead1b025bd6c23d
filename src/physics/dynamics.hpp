// Langevin dynamics at a given volume, for many trajectories side by side.
#pragma once

#include <functional>

#include "src/backend/predictor.hpp"
#include "src/physics/geometry.hpp"

namespace nep {

inline constexpr double boltzmann = 8.617333262e-5;  // eV/K

struct Ramp {
  double first, last;

  double at(double share) const { return first + share * (last - first); }
};

struct Conditions {
  Ramp kelvin{300, 300};
  Ramp volume{1, 1};  // over that of the start frame; a molecule has none
  int steps = 0;
  double ramp_share = 1;  // of the steps; the rest stay at the ramps' ends
  double friction = 10;   // 1/ps; 0 conserves the energy
  double time_step = 0;   // fs; 0 chooses it from the lightest atom and the highest temperature
};

// A trajectory at one step.
struct Reading {
  int step = 0;
  double target_kelvin = 0, kelvin = 0;
  double volume_share = 1;
  double potential_energy = 0, kinetic_energy = 0;  // eV
  double pressure = 0;                              // GPa, with the kinetic part
};

// Integrates by the BAOAB splitting, which is velocity Verlet without friction.
class Trajectory {
 public:
  enum class Fate { running, finished, atoms_merged, overheated };

  // `file` holds `start`, is for messages, and must outlive this.
  Trajectory(Frame start, const Conditions& conditions, Random random, std::string_view file);

  // Takes the forces on frame(), which completes its step. Returns whether it has not collapsed.
  bool arrive(const Prediction& prediction, bool will_be_kept);
  // Moves frame() on to the next step, with the same forces.
  void depart(const Prediction& prediction);

  const Frame& frame() const { return frame_; }
  const Reading& reading() const { return reading_; }  // of the last arrival
  double time_step() const { return conditions_.time_step; }
  int next_step() const { return step_; }
  Fate fate() const { return fate_; }
  bool has_collapsed() const { return fate_ == Fate::atoms_merged || fate_ == Fate::overheated; }

 private:
  double ramp_at(int step) const;
  void kick(const Prediction& prediction, double femtoseconds);
  void set_volume(double share);
  double most_kinetic_energy() const;

  Frame frame_;
  Conditions conditions_;
  Random random_;
  std::string_view file_;
  std::vector<double> masses_;      // eV fs^2/angstrom^2
  std::vector<Vector> velocities_;  // angstrom/fs
  double merged_below_;             // as closest_approach() measures it
  double volume_share_ = 1;
  double stored_energy_ = 0;  // eV: in the start frame, and by squeezing
  int step_ = 0;
  Reading reading_;
  Fate fate_ = Fate::running;
};

// Why it collapsed, as in "two atoms merged".
const char* cause_of(Trajectory::Fate fate);

// Runs each trajectory until it has arrived at `last_step`, finished or collapsed. `keep`, if
// given, gets the index of each that is sound at `last_step`, and may be called from several
// threads.
void advance(std::span<Trajectory> trajectories, Predictor& predictor, int last_step,
             const std::function<void(std::size_t)>& keep = {});

}  // namespace nep
