// Real spherical harmonics of degree 1..L, without their normalization: a monic polynomial
// P_lm(z) times the real or imaginary part of (x + iy)^m. The invariants apply the norms.
#pragma once

#include "kernels/math/dual.hpp"

namespace nep {

NEP_HD constexpr int harmonic_count(int l_max) { return l_max * (l_max + 2); }

// Within a degree the order is m = 0, then the cosine and sine parts of each m.
NEP_HD constexpr int first_harmonic(int l) { return l * l - 1; }

NEP_HD constexpr double factorial(int n) {
  double product = 1;
  for (int i = 2; i <= n; ++i) {
    product *= i;
  }
  return product;
}

// 1 / (the integral of the harmonic's square over the sphere). `part` counts within the degree.
NEP_HD constexpr double harmonic_weight(int l, int part) {
  const int m = (part + 1) / 2;
  const double leading = factorial(2 * l) / ((1 << l) * factorial(l) * factorial(l - m));
  const double norm = (2 * l + 1) / (4 * pi) * factorial(l - m) / factorial(l + m);
  return (m == 0 ? 1 : 2) * norm * leading * leading;
}

template <int L, class R>
class Harmonics {
 public:
  NEP_HD constexpr explicit Harmonics(const Vec3<R>& unit) {
    cosine_[1] = unit.x;
    sine_[1] = unit.y;
    static_for<2, L + 1>([&](auto m) {
      cosine_[m] = cosine_[m - 1] * unit.x - sine_[m - 1] * unit.y;
      sine_[m] = sine_[m - 1] * unit.x + cosine_[m - 1] * unit.y;
    });
    static_for<0, L>([&](auto order) {
      constexpr int m = decltype(order)::value;
      polar_[m + 1][m] = unit.z;
      static_for<m + 2, L + 1>([&](auto degree) {
        constexpr int l = decltype(degree)::value;
        constexpr float b = float((l - 1) * (l - 1) - m * m) / float((2 * l - 1) * (2 * l - 3));
        if constexpr (l == m + 2) {
          polar_[l][m] = unit.z * unit.z - b;
        } else {
          polar_[l][m] = unit.z * polar_[l - 1][m] - polar_[l - 2][m] * b;
        }
      });
    });
  }

  // Calls emit(index, Y) for each harmonic.
  template <class Emit>
  NEP_HD constexpr void for_each(Emit emit) const {
    static_for<1, L + 1>([&](auto degree) {
      constexpr int l = decltype(degree)::value;
      emit(first_harmonic(l), polar_[l][0]);
      static_for<1, l + 1>([&](auto order) {
        constexpr int m = decltype(order)::value;
        emit(first_harmonic(l) + 2 * m - 1, times_polar<l, m>(cosine_[m]));
        emit(first_harmonic(l) + 2 * m, times_polar<l, m>(sine_[m]));
      });
    });
  }

  // The gradient of sum_i weights[i] Y_i. Only its part across the unit vector has a meaning.
  // It uses dP_lm/dz = (l - m) P_l,m+1.
  NEP_HD Vec3<R> gradient(const R* weights) const {
    Vec3<R> sum{};
    static_for<1, L + 1>([&](auto degree) {
      constexpr int l = decltype(degree)::value;
      sum.z += times_polar<l, 1>(weights[first_harmonic(l)] * float(l));
    });
    static_for<1, L + 1>([&](auto order) {
      constexpr int m = decltype(order)::value;
      R cosine_weight = weights[first_harmonic(m) + 2 * m - 1];
      R sine_weight = weights[first_harmonic(m) + 2 * m];
      static_for<m + 1, L + 1>([&](auto degree) {
        constexpr int l = decltype(degree)::value;
        const R a = weights[first_harmonic(l) + 2 * m - 1];
        const R b = weights[first_harmonic(l) + 2 * m];
        cosine_weight += a * polar_[l][m];
        sine_weight += b * polar_[l][m];
        sum.z += times_polar<l, m + 1>(a * cosine_[m] + b * sine_[m]) * float(l - m);
      });
      if constexpr (m == 1) {
        sum.x = cosine_weight;
        sum.y = sine_weight;
      } else {
        sum.x += (cosine_weight * cosine_[m - 1] + sine_weight * sine_[m - 1]) * float(m);
        sum.y += (sine_weight * cosine_[m - 1] - cosine_weight * sine_[m - 1]) * float(m);
      }
    });
    return sum;
  }

 private:
  template <int Degree, int Order>
  NEP_HD constexpr R times_polar(const R& x) const {
    if constexpr (Degree == Order) {
      return x;
    } else {
      return x * polar_[Degree][Order];
    }
  }

  R cosine_[L + 1]{};
  R sine_[L + 1]{};
  R polar_[L + 1][L + 1]{};  // [l][m] for m < l; P_ll is 1
};

}  // namespace nep
