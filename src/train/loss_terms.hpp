// From sums over frames to mean losses and RMSEs.
#pragma once

#include <cmath>

#include "src/data/targets.hpp"

namespace nep {

// Multiplies the square of the frame's energy error.
inline double energy_weight_of(const Frame& frame) {
  return frame.weight * frame.weight * frame.energy_weight;
}

// Of a whole set. Only doubles, so that ranks can sum them.
struct LabelCounts {
  double frames = 0, atoms = 0;
  ByTarget labels{};  // numbers
  double atom_weights = 0;
  double elements = 0;  // the number in each frame, summed

  void add(const Frame& frame) {
    frames += 1;
    atoms += frame.atoms();
    atom_weights += double(frame.weight) * frame.weight * frame.atoms();
    elements += double(frame.element_set().count());
    for (int kind = 0; kind < target::count; ++kind) {
      labels[kind] += double(targets[kind].counted_labels(frame).size());
    }
  }

  // The number of squared errors in a term; 1 for none, so that its mean is 0.
  double terms(int kind) const { return std::fmax(1, labels[kind]); }

  ByTarget mean_losses(const LossSums& sums) const {
    ByTarget means{};
    for (int kind = 0; kind < target::count; ++kind) {
      means[kind] = sums.loss[kind] / terms(kind);
    }
    return means;
  }

  ByTarget rmse(const LossSums& sums) const {
    ByTarget roots{};
    for (int kind = 0; kind < target::count; ++kind) {
      roots[kind] = std::sqrt(sums.squares[kind] / terms(kind));
    }
    return roots;
  }
};

}  // namespace nep
