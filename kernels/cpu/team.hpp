// The Team of kernels/math/update.hpp on one core: its values are packs, and it needs no barrier.
#pragma once

#include "kernels/cpu/products.hpp"

namespace nep::cpu::NEP_ISA {

struct CoreTeam {
  using Value = Pack;

  NEP_HD static Pack& at(float* array, int i) { return *packs(array + i); }
  NEP_HD static Pack at(const float* array, int i) { return *packs(array + i); }

  // body(i) for each i in [0, count).
  template <class Body>
  NEP_HD void each(int count, Body body) const {
    for (int i = 0; i < count; ++i) {
      body(i);
    }
  }

  // body(i) for the start of each Value in [0, count).
  template <class Body>
  NEP_HD void each_value(int count, Body body) const {
    for (int i = 0; i < count; i += lanes) {
      body(i);
    }
  }

  // Like each(), for a body that calls along_row() to visit the Values of its row.
  template <class Body>
  NEP_HD void each_row(int count, Body body) const {
    each(count, body);
  }

  template <class Body>
  NEP_HD void along_row(int width, Body body) const {
    each_value(width, body);
  }

  static void multiply(const Strided& a, const Matrix& b, const Matrix& c,
                       Write write = Write::replace) {
    NEP_ISA::multiply(a, {b.data, b.width()}, {c.data, c.width()},
                      {c.rows, b.rows, packs_of(c.columns)}, write);
  }

  // c = kept * c + a * b
  void multiply_add(const Strided& a, const Matrix& b, float kept, const Matrix& c) const {
    each_value(c.size(), [&](int i) { at(c.data, i) *= kept; });
    multiply(a, b, c, Write::add);
  }

  static void transpose(const Matrix& in, const Matrix& out) {
    NEP_ISA::transpose({in.data, in.width()}, in.rows, in.columns, {out.data, out.width()});
  }
};

}  // namespace nep::cpu::NEP_ISA
