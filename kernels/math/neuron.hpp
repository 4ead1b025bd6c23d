// One tanh neuron: U = w1 h, with h = tanh(z).
#pragma once

#include "kernels/math/portable.hpp"

namespace nep {

// Lambert's [5/4] fraction for tanh(z / 4), doubled twice; as accurate as a float.
template <class R>
NEP_HD R activation(R z) {
  const R y = 0.25F * clamp(z, -9.F, 9.F);
  const R yy = y * y;
  const R p = y * (945.F + yy * (105.F + yy));
  const R q = 945.F + yy * (420.F + yy * 15.F);
  const R p2 = 2.F * p * q;
  const R q2 = p * p + q * q;
  return quick_quotient<R>(2.F * p2 * q2, p2 * p2 + q2 * q2);
}

// dU/dz.
template <class R>
NEP_HD R neuron_slope(R w1, R h) {
  return w1 * (1.F - h * h);
}

template <class R>
struct NeuronGradient {
  R dL_dz, dL_dw1;
};

// Derivatives of e U + (dU/dz) z_tangent, which is this neuron's share of the loss gradient.
template <class R>
NEP_HD NeuronGradient<R> neuron_gradient(R w1, R h, R z_tangent, float e) {
  return {neuron_slope(w1, h) * (e - 2.F * h * z_tangent), e * h + (1.F - h * h) * z_tangent};
}

}  // namespace nep
