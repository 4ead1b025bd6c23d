// The Ziegler-Biersack-Littmark repulsion of one unordered pair. It has no trained parameter.
#pragma once

#include "kernels/math/portable.hpp"

namespace nep {

struct ZblPair {
  double inner, outer;  // the switch falls from 1 to 0 between these, angstrom
  double screening[8];  // amplitude and decay rate of four exponentials
  double charges;       // Z_i Z_j e^2 / (4 pi eps_0), eV angstrom
  double inverse_screening_length;
};

struct ZblEnergy {
  double value, slope;  // eV, eV/angstrom
};

NEP_HD ZblEnergy zbl_energy(const ZblPair& pair, double r) {
  double value = 0;
  double slope = 0;
  for (int i = 0; i < 8; i += 2) {
    const double rate = pair.screening[i + 1] * pair.inverse_screening_length;
    const double term = pair.screening[i] * exp(-rate * r) * pair.charges / r;
    value += term;
    slope -= term * (rate + 1 / r);
  }
  if (r <= pair.inner) {
    return {value, slope};
  }
  const double frequency = pi / (pair.outer - pair.inner);
  const double angle = frequency * (fmin(r, pair.outer) - pair.inner);
  const double on = (1 + cos(angle)) / 2;
  return {value * on, slope * on - value * frequency * sin(angle) / 2};
}

}  // namespace nep
