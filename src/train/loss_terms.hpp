// From sums over frames to mean losses and RMSEs.
#pragma once

#include <cmath>

#include "kernels/math/loss.hpp"
#include "src/data/frame.hpp"
#include "src/train/recipe.hpp"

namespace nep {

// Of a whole set. Only doubles, so that ranks can sum them.
struct LabelCounts {
  double frames = 0, atoms = 0;
  double energies = 0, virials = 0;  // frames with that label
  double energy_weights = 0;
  double atom_weights = 0;
  double elements = 0;  // the number in each frame, summed

  void add(const Frame& frame) {
    frames += 1;
    atoms += frame.atoms();
    atom_weights += double(frame.weight) * frame.weight * frame.atoms();
    elements += double(frame.element_set().count());
    energies += frame.counts_energy() ? 1 : 0;
    virials += frame.has_virial ? 1 : 0;
    energy_weights += frame.weight * frame.weight * frame.energy_weight;
  }

  // The number of squared errors in each term; 1 for none, so that its mean is 0.
  Triple terms() const {
    return {std::fmax(1, energies), 3 * atoms, std::fmax(1, virial_size * virials)};
  }

  Triple mean_losses(const LossSums& sums) const {
    const Triple n = terms();
    return {sums.energy_loss / n[0], sums.force_loss / n[1], sums.virial_loss / n[2]};
  }

  // Of energy, force, virial and stress.
  std::array<double, 4> rmse(const LossSums& sums) const {
    const Triple n = terms();
    return {std::sqrt(sums.energy_squares / n[0]), std::sqrt(sums.force_squares / n[1]),
            std::sqrt(sums.virial_squares / n[2]), std::sqrt(sums.stress_squares / n[2])};
  }
};

}  // namespace nep
