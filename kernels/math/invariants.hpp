// The angular descriptors of one radial function n, from its sums s[lm] = sum_j g_n(r) Y_lm.
// Rows 0..L-1 are the squares of each degree; the extra invariants that are on follow in order.
#pragma once

#include "kernels/math/harmonics.hpp"

namespace nep {

inline constexpr int extra_invariant_count = 6;

// kappa times the integral of three densities of degrees a <= b <= c. The one entry with a = 0
// is q1111: kappa times the square of row 0.
struct ExtraInvariant {
  const char* name;
  int a, b, c;
  double kappa;
};

// In the order of the flags on the `l_max` line.
NEP_HD constexpr ExtraInvariant extra_invariant(int index) {
  constexpr ExtraInvariant table[extra_invariant_count] = {
      {"q222", 2, 2, 2, -1.3263830087913084},  // -sqrt(14 pi / 25)
      {"q1111", 0, 1, 1, 7.0 / 15},
      {"q112", 1, 1, 2, 1.4472025091165353},   // sqrt(2 pi / 3)
      {"q123", 1, 2, 3, -1.1816359006036774},  // -sqrt(4 pi / 9)
      {"q233", 2, 3, 3, 1.1603434196557856},   // sqrt(3 pi / 7)
      {"q134", 1, 3, 4, 1.0233267079464885},   // sqrt(pi / 3)
  };
  return table[index];
}

struct TripleProduct {
  int a, b, c;  // harmonic indices, ascending
  double coefficient;
};

struct TripleProducts {
  TripleProduct term[64];
  int count;

  NEP_HD constexpr void add(int a, int b, int c, double coefficient) {
    const int low = a < b ? (a < c ? a : c) : (b < c ? b : c);
    const int high = a > b ? (a > c ? a : c) : (b > c ? b : c);
    const int middle = a + b + c - low - high;
    int i = 0;
    while (i < count && (term[i].a != low || term[i].b != middle || term[i].c != high)) {
      ++i;
    }
    count += i == count ? 1 : 0;
    term[i] = {low, middle, high, term[i].coefficient + coefficient};
  }
};

// Expands an invariant at compile time. Five Gauss-Legendre nodes times twelve azimuths
// integrate every product up to degree 9 exactly.
NEP_HD constexpr TripleProducts expand(const ExtraInvariant& q) {
  constexpr double height[3] = {0, 0.5384693101056831, 0.9061798459386640};
  constexpr double radius[3] = {1, 0.8426451222634056, 0.4228925239521021};
  constexpr double weight[3] = {0.5688888888888889, 0.4786286704993665, 0.2369268850561891};
  constexpr double cos30 = 0.8660254037844386;
  constexpr int max_degree = 4;
  constexpr int parts = 2 * max_degree + 1;

  double integral[parts][parts][parts] = {};
  for (int node = -2; node <= 2; ++node) {
    const int n = node < 0 ? -node : node;
    Vec3<double> unit{radius[n], 0, node < 0 ? -height[n] : height[n]};
    for (int azimuth = 0; azimuth < 12; ++azimuth) {
      unit = {unit.x * cos30 - unit.y / 2, unit.y * cos30 + unit.x / 2, unit.z};
      double y[harmonic_count(max_degree)] = {};
      Harmonics<max_degree, double>(unit).for_each([&](int i, double value) { y[i] = value; });
      for (int a = 0; a <= 2 * q.a; ++a) {
        for (int b = 0; b <= 2 * q.b; ++b) {
          const double ab = y[first_harmonic(q.a) + a] * y[first_harmonic(q.b) + b];
          for (int c = 0; c <= 2 * q.c; ++c) {
            integral[a][b][c] += weight[n] * pi / 6 * ab * y[first_harmonic(q.c) + c];
          }
        }
      }
    }
  }
  TripleProducts products{};
  for (int a = 0; a <= 2 * q.a; ++a) {
    for (int b = 0; b <= 2 * q.b; ++b) {
      for (int c = 0; c <= 2 * q.c; ++c) {
        if (integral[a][b][c] * integral[a][b][c] > 1e-12) {
          const double norms =
              harmonic_weight(q.a, a) * harmonic_weight(q.b, b) * harmonic_weight(q.c, c);
          products.add(first_harmonic(q.a) + a, first_harmonic(q.b) + b, first_harmonic(q.c) + c,
                       q.kappa * norms * integral[a][b][c]);
        }
      }
    }
  }
  return products;
}

template <int Extra>
inline constexpr TripleProducts triple_products = expand(extra_invariant(Extra));

// Calls body(a, b, c, coefficient) for each term of a cubic invariant.
template <int Extra, class Body>
NEP_HD void for_each_product(Body body) {
  static_for<0, triple_products<Extra>.count>([&](auto i) {
    constexpr TripleProduct term = triple_products<Extra>.term[decltype(i)::value];
    body(term.a, term.b, term.c, float(term.coefficient));
  });
}

// Calls body(extra, row) for each bit set in `extras`.
template <int L, class Body>
NEP_HD void for_each_extra(unsigned extras, Body body) {
  int row = L;
  static_for<0, extra_invariant_count>([&](auto extra) {
    if constexpr (extra_invariant(decltype(extra)::value).c <= L) {
      if ((extras >> decltype(extra)::value & 1U) != 0) {
        body(extra, row++);
      }
    }
  });
}

// Calls body(index, weight) for each harmonic of a degree.
template <int Degree, class Body>
NEP_HD void for_each_weight(Body body) {
  static_for<0, 2 * Degree + 1>([&](auto part) {
    constexpr auto weight = float(harmonic_weight(Degree, decltype(part)::value));
    body(first_harmonic(Degree) + decltype(part)::value, weight);
  });
}

template <int Degree, class Sums>
NEP_HD auto squared_norm(Sums s) {
  decltype(s(0)) sum{};
  for_each_weight<Degree>([&](int i, float weight) { sum = sum + s(i) * (s(i) * weight); });
  return sum;
}

// The rows of invariants() for the degrees from First to Last.
template <int First, int Last, class Sums, class Emit>
NEP_HD void squares(Sums s, Emit emit) {
  static_for<First, Last + 1>(
      [&](auto l) { emit(l - 1, result_of(squared_norm<decltype(l)::value>(s))); });
}

// Calls emit(row, q). `s(index)` gives a sum; if it is dual, q is the invariant's tangent.
template <int L, class Sums, class Emit>
NEP_HD void invariants(unsigned extras, Sums s, Emit emit) {
  squares<1, L>(s, emit);
  for_each_extra<L>(extras, [&](auto extra, int row) {
    constexpr ExtraInvariant q = extra_invariant(decltype(extra)::value);
    if constexpr (q.a == 0) {
      const auto square = squared_norm<1>(s);
      emit(row, result_of(square * square * float(q.kappa)));
    } else {
      decltype(s(0)) sum{};
      for_each_product<decltype(extra)::value>([&](int a, int b, int c, float coefficient) {
        sum = sum + s(a) * s(b) * (s(c) * coefficient);
      });
      emit(row, result_of(sum));
    }
  });
}

// The part of invariants_adjoint() for those rows. It sets `out` for their harmonics.
template <int First, int Last, class Sums, class Slopes, class R>
NEP_HD void squares_adjoint(Sums s, Slopes slope, R* __restrict__ out) {
  static_for<First, Last + 1>([&](auto l) {
    const auto row_slope = slope(l - 1);
    for_each_weight<decltype(l)::value>(
        [&](int i, float weight) { out[i] = result_of(row_slope * s(i)) * (2 * weight); });
  });
}

// out[index] = sum over rows of slope(row) dq[row]/ds[index], or its tangent for dual inputs.
template <int L, class Sums, class Slopes, class R>
NEP_HD void invariants_adjoint(unsigned extras, Sums s, Slopes slope, R* __restrict__ out) {
  squares_adjoint<1, L>(s, slope, out);
  for_each_extra<L>(extras, [&](auto extra, int row) {
    constexpr ExtraInvariant q = extra_invariant(decltype(extra)::value);
    const auto row_slope = slope(row);
    if constexpr (q.a == 0) {
      const auto square_slope = row_slope * squared_norm<1>(s) * float(2 * q.kappa);
      for_each_weight<1>(
          [&](int i, float weight) { out[i] += result_of(square_slope * s(i)) * (2 * weight); });
    } else {
      for_each_product<decltype(extra)::value>([&](int a, int b, int c, float coefficient) {
        out[a] += result_of(row_slope * s(b) * s(c)) * coefficient;
        out[b] += result_of(row_slope * s(a) * s(c)) * coefficient;
        out[c] += result_of(row_slope * s(a) * s(b)) * coefficient;
      });
    }
  });
}

}  // namespace nep
