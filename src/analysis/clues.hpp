#pragma once

#include <cmath>

#include "src/backend/prepared_frame.hpp"

namespace nep {

// What the audit needs of a frame's pairs and of the fit of the offsets. The repulsion is a plain
// one between close atoms, which the forces of most materials roughly follow.
struct FrameClues {
  float shortest_distance = 0;  // angstrom
  float tightness = 0;          // the largest sum of two radii over their distance
  float neighbours = 0;         // of an atom, within the angular cutoff
  float repulsion = 0;          // eV/atom
  // Of the forces beside the repulsion's. NaN where either is too small to tell.
  float force_cosine = NAN, force_factor = NAN;
  double energy_above_fit = 0;  // eV/atom, over one energy for each element
};

// But for the energy.
FrameClues clues_of(const Frame& frame, const PreparedFrame& prepared);

struct LabelSizes {
  double largest_force = 0, rms_force = 0;
  double net_force = 0;  // over the square root of the atoms, which is how noise adds up
  double virial = NAN;   // the largest component, in eV/atom

  LabelSizes() = default;
  explicit LabelSizes(const Frame& frame);
};

struct CheckedFrame {
  const Frame* frame;
  FrameClues clues;
  LabelSizes sizes;
};

}  // namespace nep
