// A crystal at zero temperature and pressure: its cell, its elastic constants and Born's stability.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "src/physics/geometry.hpp"

namespace nep {

// Predicts several frames at once.
using PredictAll = std::function<std::vector<Prediction>(std::span<const Frame>)>;

struct Elasticity {
  enum class State {
    stable,
    unstable,         // some strain lowers its energy
    atoms_unsettled,  // no strain does, but some move of its atoms
    not_bulk,         // some strain costs nothing, as in a sheet with vacuum
    not_relaxed,      // so the rest is not set
  };
  State state = State::not_relaxed;
  Deformation deformation{};  // from the frame to the relaxed crystal

  // In GPa, with the atoms relaxed at each strain.
  std::array<std::array<double, 6>, 6> constants{};  // in Voigt's order, along the frame's axes
  double bulk_modulus = 0;                           // Voigt's
  double softest_modulus = 0;  // of any strain, scaled so that a cubic shear has its C44
  struct Cubic {
    double c11, c12, c44;
  };
  std::optional<Cubic> cubic;  // along the cube's axes, however the frame is turned
};

// If `is_at_rest`, the frame stands for a stationary point, and is not let slide off a saddle
// there.
Elasticity find_elasticity(Frame crystal, bool is_at_rest, const PredictAll& predict);

}  // namespace nep
