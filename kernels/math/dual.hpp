// A value with its derivative along one direction. Running a formula on these gives its tangent
// pass, and the compiler drops whichever half is not used.
#pragma once

#include "kernels/math/portable.hpp"

namespace nep {

template <class R>
struct Dual {
  R value, tangent;
};

template <class R>
NEP_HD Dual<R> operator+(const Dual<R>& a, const Dual<R>& b) {
  return {a.value + b.value, a.tangent + b.tangent};
}

template <class R>
NEP_HD Dual<R> operator-(const Dual<R>& a, const Dual<R>& b) {
  return {a.value - b.value, a.tangent - b.tangent};
}

template <class R>
NEP_HD Dual<R> operator-(const Dual<R>& a, float b) {
  return {a.value - b, a.tangent};
}

template <class R>
NEP_HD Dual<R> operator*(const Dual<R>& a, const Dual<R>& b) {
  return {a.value * b.value, a.tangent * b.value + a.value * b.tangent};
}

template <class R>
NEP_HD Dual<R> operator*(const Dual<R>& a, float b) {
  return {a.value * b, a.tangent * b};
}

// What a pass is after: the value of a plain number, the tangent of a dual one.
template <class R>
NEP_HD R result_of(const R& x) {
  return x;
}

template <class R>
NEP_HD R result_of(const Dual<R>& x) {
  return x.tangent;
}

}  // namespace nep
