// f_k(r) = (T_k(x) + 1) / 2 * (1 + cos(pi r / r_c)) / 2, with x = 2 (r / r_c - 1)^2 - 1.
#pragma once

#include "kernels/math/portable.hpp"

namespace nep {

// sin(pi x / 2) on [0, 1], to 5e-9 (Hastings's minimax polynomial). It is exactly 0 at 0.
template <class R>
NEP_HD R quarter_sine(R x) {
  const R xx = x * x;
  return x *
         (1.5707963185F + xx * (-0.6459637111F +
                                xx * (0.0796896793F + xx * (-0.0046737656F + xx * 0.0001514842F))));
}

// What the basis needs of a distance. The slopes are by r.
template <class R>
struct BasisSeed {
  R x, x_slope, envelope, envelope_slope;
};

template <class R>
NEP_HD BasisSeed<R> basis_seed(R r, R inverse_cutoff) {
  const R fraction = clamp_to_unit<R>(r * inverse_cutoff);
  const R rest = 1.F - fraction;
  const R cosine = quarter_sine(rest);  // of half the cutoff function's angle
  return {2.F * rest * rest - 1.F, -4.F * rest * inverse_cutoff, 0.5F * cosine * cosine,
          float(-pi / 2) * inverse_cutoff * cosine * quarter_sine(fraction)};
}

// Calls emit(k, f_k, df_k/dr) for k in [0, count). Both are exactly 0 from the cutoff on.
// The device unrolls the loop if the count is a Constant.
template <class R, class Count, class Emit>
NEP_HD void radial_basis(const BasisSeed<R>& seed, Count count, Emit emit) {
  const auto [x, x_slope, envelope, envelope_slope] = seed;
  const R two_x = x + x;
  const R two_x_slope = x_slope + x_slope;

  // Chebyshev's recurrence holds for envelope * T_k too. It starts from T_-1 = T_1.
  R previous = envelope * x;
  R previous_slope = envelope_slope * x + envelope * x_slope;
  R current = envelope;
  R current_slope = envelope_slope;
  NEP_UNROLL((std::is_integral_v<Count> ? 1 : 32))
  for (int k = 0; k < count; ++k) {
    emit(k, current + envelope, current_slope + envelope_slope);
    const R next = two_x * current - previous;
    const R next_slope = two_x * current_slope + (two_x_slope * current - previous_slope);
    previous = current;
    previous_slope = current_slope;
    current = next;
    current_slope = next_slope;
  }
}

}  // namespace nep
