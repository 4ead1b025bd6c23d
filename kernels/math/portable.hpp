// What a formula needs to compile for the host and the device, on floats and on SIMD packs.
// Formulas take their number type as R and use float literals, which a pack broadcasts.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <type_traits>
#include <utility>

#ifdef __CUDACC__
#define NEP_HD __host__ __device__ __forceinline__
#else
#define NEP_HD inline
#endif

// How many turns of the next loop the device's compiler is to unroll.
#ifdef __CUDA_ARCH__
#define NEP_PRAGMA(text) _Pragma(#text)
#define NEP_UNROLL(turns) NEP_PRAGMA(unroll turns)
#else
#define NEP_UNROLL(turns)
#endif

// A precondition, whose failure is our own bug. The test and sanitizer builds check it on the host.
#if defined(NEP_CHECK_PRECONDITIONS) && !defined(__CUDACC__)
#define NEP_ASSERT(condition)                                                                   \
  ((condition) ? void()                                                                         \
               : (std::fprintf(stderr, "%s:%d: %s is false\n", __FILE__, __LINE__, #condition), \
                  std::abort()))
#else
#define NEP_ASSERT(condition) void(sizeof(condition))
#endif

namespace nep {

inline constexpr double pi = 3.14159265358979323846;

// std::integral_constant, but with a conversion that the device may call.
template <int Value>
struct Constant {
  static constexpr int value = Value;
  NEP_HD constexpr operator int() const { return Value; }  // NOLINT(google-explicit-constructor)
};

template <int First, class Body, int... I>
NEP_HD constexpr void unrolled(Body& body, std::integer_sequence<int, I...> /*indices*/) {
  (body(Constant<First + I>{}), ...);
}

// Calls body(i) for i in [First, End), where i is a compile-time constant.
template <int First, int End, class Body>
NEP_HD constexpr void static_for(Body body) {
  if constexpr (End > First) {
    unrolled<First>(body, std::make_integer_sequence<int, End - First>{});
  }
}

// Calls body(c), where c is the compile-time constant in [First, Last] that equals `value`.
template <int First, int Last, class Body>
inline void with_constant(int value, Body body) {
  if (value == First) {
    body(Constant<First>{});
  } else if constexpr (First < Last) {
    with_constant<First + 1, Last>(value, body);
  }
}

// A NaN stays a NaN, so that a failed step shows in the loss.
template <class R>
NEP_HD R clamp(R x, float low, float high) {
  const R lowest = R{} + low;
  const R highest = R{} + high;
  x = lowest > x ? lowest : x;
  return highest < x ? highest : x;
}

template <class R>
NEP_HD R square_root(R x) {
  if constexpr (std::is_same_v<R, float>) {
    return sqrtf(x);
  } else {
    for (unsigned lane = 0; lane < sizeof(R) / sizeof(float); ++lane) {
      x[lane] = __builtin_sqrtf(x[lane]);
    }
    return x;
  }
}

// For an x that is not NaN. On the device it is part of the instruction before.
template <class R>
NEP_HD R clamp_to_unit(R x) {
#ifdef __CUDA_ARCH__
  return __saturatef(x);
#else
  return clamp(x, 0.F, 1.F);
#endif
}

// For a divisor far from the ends of the range. The device's is off by at most two last places, and
// takes two instructions in place of ten.
template <class R>
NEP_HD R quick_quotient(R dividend, R divisor) {
#ifdef __CUDA_ARCH__
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(divisor));
  return dividend * divisor;
#else
  return dividend / divisor;
#endif
}

template <class R>
NEP_HD R quick_inverse(R x) {
  return quick_quotient(R{} + 1.F, x);
}

template <class R>
struct Vec3 {
  R x, y, z;
};

template <class R>
NEP_HD Vec3<R> operator+(const Vec3<R>& a, const Vec3<R>& b) {
  return {a.x + b.x, a.y + b.y, a.z + b.z};
}

template <class R>
NEP_HD Vec3<R> operator-(const Vec3<R>& a, const Vec3<R>& b) {
  return {a.x - b.x, a.y - b.y, a.z - b.z};
}

template <class R>
NEP_HD Vec3<R> operator*(const Vec3<R>& a, R factor) {
  return {a.x * factor, a.y * factor, a.z * factor};
}

template <class R>
NEP_HD R dot(const Vec3<R>& a, const Vec3<R>& b) {
  return a.x * b.x + a.y * b.y + a.z * b.z;
}

}  // namespace nep
