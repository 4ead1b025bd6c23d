// The loss of one frame, and its derivatives by the predicted energy, forces and virial.
#pragma once

#include "kernels/math/pair.hpp"

namespace nep {

// What predictions are compared with. src/data/targets.hpp describes each.
namespace target {
enum Index { energy, force, virial, stress, count };
}

struct LossTerm {
  float weight;           // of one squared error: lambda over the number of such errors in a step
  float huber;            // errors past this count linearly; infinite for plain squares
  float fade = INFINITY;  // errors past this count by their logarithm, so their pull fades
};

struct LossSettings {
  LossTerm term[target::count];  // energy and virial errors are per atom
  float shear;                   // multiplies the squares of the off-diagonal virial errors
  // Multiplies Huber's limits for an unusual frame, whose pull never fades.
  float unusual_leeway = 1;
};

// Labels are what the network must add: the offsets and ZBL are already taken off.
struct FrameLabel {
  double energy;                       // eV
  float virial[virial_size];           // eV
  float energy_weight, virial_weight;  // 0 without that label
  float stress_per_virial;             // GPa/eV
  bool is_unusual;  // in its geometry or elements, so a large error is no sign of a wrong label
};

// Virials get no leeway: they are wrong most often, and energies and forces fit such a frame
// anyway.
NEP_HD LossTerm term_for(int kind, bool is_unusual, const LossSettings& settings) {
  const LossTerm term = settings.term[kind];
  return is_unusual && kind != target::virial
             ? LossTerm{term.weight, term.huber * settings.unusual_leeway}
             : term;
}

struct alignas(16) ForceLabel {
  Vec3<float> force;  // eV/angstrom
  float weight;
};

struct LossSums {
  double squares[target::count];  // plain squared errors, for the RMSEs
  // With the frame's and atom's weights and Huber's cut, but without LossTerm::weight.
  double loss[target::count];
  double energy_bias;  // the signed error times its weight

  NEP_HD LossSums& operator+=(const LossSums& other) {
    static_for<0, target::count>([&](int i) {
      squares[i] += other.squares[i];
      loss[i] += other.loss[i];
    });
    energy_bias += other.energy_bias;
    return *this;
  }
};

struct FrameSlopes {
  float dL_dE;
  float dL_dW[virial_size];
};

// Adds one error's cost to `loss`, and returns the weighted cost's derivative.
template <class Sum>
NEP_HD float penalize(float error, float weight, const LossTerm& term, Sum& loss) {
  float cut = clamp(error, -term.huber, term.huber);
  if (const float size = fabsf(error); size > term.fade) {
    const float share = quick_quotient(term.fade, size);
    loss += weight * term.huber * (2 * term.fade * (1 - logf(share)) - term.huber);
    cut *= share;
  } else {
    loss += weight * cut * (2 * error - cut);
  }
  return 2 * term.weight * weight * cut;
}

// Returns dL/dF.
NEP_HD Vec3<float> force_loss(const Vec3<float>& force, const ForceLabel& label,
                              const LossTerm& term, LossSums& sums) {
  const Vec3<float> error = force - label.force;
  float loss = 0;
  const Vec3<float> slope{penalize(error.x, label.weight, term, loss),
                          penalize(error.y, label.weight, term, loss),
                          penalize(error.z, label.weight, term, loss)};
  sums.squares[target::force] += dot(error, error);
  sums.loss[target::force] += loss;
  return slope;
}

NEP_HD FrameSlopes frame_loss(double energy, const double* virial, int atoms,
                              const FrameLabel& label, const LossSettings& settings,
                              LossSums& sums) {
  const float per_atom = 1.F / float(atoms);
  FrameSlopes slopes{};
  if (label.energy_weight > 0) {
    const float error = float(energy - label.energy) * per_atom;
    sums.squares[target::energy] += error * error;
    sums.energy_bias += error * label.energy_weight;
    slopes.dL_dE = per_atom * penalize(error, label.energy_weight,
                                       term_for(target::energy, label.is_unusual, settings),
                                       sums.loss[target::energy]);
  }
  if (label.virial_weight > 0) {
    for (int i = 0; i < virial_size; ++i) {
      const float difference = float(virial[i]) - label.virial[i];
      const float error = difference * per_atom;
      const float stress_error = difference * label.stress_per_virial;
      const float weight = label.virial_weight * (i < 3 ? 1.F : settings.shear);
      sums.squares[target::virial] += error * error;
      sums.squares[target::stress] += stress_error * stress_error;
      slopes.dL_dW[i] =
          per_atom * penalize(error, weight, term_for(target::virial, label.is_unusual, settings),
                              sums.loss[target::virial]);
    }
  }
  return slopes;
}

}  // namespace nep
