// What the reader and the writer of nep.txt share.
#pragma once

#include "kernels/shape.hpp"

namespace nep {

inline constexpr double offset_neuron_bias = -20;  // its tanh is exactly 1

// Of the coefficients c[n][k] of the type pairs [t][u].
enum class COrder {
  pairs_last,   // [n][k][t][u]
  pairs_first,  // [t][u][n][k], in format 1
};

// Calls visit(index in the parameters, n, k) for each radial and then each angular c.
template <class Visit>
void for_each_c(const Shape& shape, COrder order, Visit visit) {
  const int pairs = shape.types * shape.types;
  for (const bool radial : {true, false}) {
    const Expansion& expansion = radial ? shape.radial : shape.angular;
    const int terms = expansion.functions * expansion.basis;
    for (int i = 0; i < pairs * terms; ++i) {
      const int pair = order == COrder::pairs_last ? i % pairs : i / terms;
      const int term = order == COrder::pairs_last ? i / pairs : i % terms;
      const int t = pair / shape.types;
      const int u = pair % shape.types;
      const int n = term / expansion.basis;
      const int k = term % expansion.basis;
      visit((radial ? shape.radial_c(t, u) : shape.angular_c(t, u)) + k * expansion.width() + n, n,
            k);
    }
  }
}

}  // namespace nep
