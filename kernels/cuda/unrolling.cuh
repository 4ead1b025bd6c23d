// Arrays stay in registers only in unrolled code. These turn run-time sizes into such code.
#pragma once

#include "kernels/cuda/warp.cuh"

namespace nep::cuda {

template <int... Values>
using Choices = std::integer_sequence<int, Values...>;

// Calls body(i) for i in [0, Count), unrolled. It compiles much faster than static_for().
template <int Count, class Body>
NEP_DEVICE void unrolled_for(Body body) {
  NEP_UNROLL(Count)
  for (int i = 0; i < Count; ++i) {
    body(i);
  }
}

// Calls body(c), where c is the first of the compile-time choices that is at least `size`.
template <int First, int... Rest, class Body>
NEP_DEVICE void with_size([[maybe_unused]] int size, Choices<First, Rest...> /*choices*/,
                          Body body) {
  if constexpr (sizeof...(Rest) == 0) {
    body(Constant<First>{});
  } else if (size <= First) {
    body(Constant<First>{});
  } else {
    with_size(size, Choices<Rest...>{}, body);
  }
}

// Cuts `count` into runs of four and one shorter run, and calls body(length) for each, with a
// compile-time length.
template <class Body>
NEP_DEVICE void in_fours(int count, Body body) {
  NEP_UNROLL(1)
  for (; count >= 4; count -= 4) {
    body(Constant<4>{});
  }
  if (count > 0) {
    with_size(count, Choices<1, 2, 3>{}, body);
  }
}

// Calls body(i) for i in [0, count), where count is 1 to `Most`, in code without a loop.
template <int Most, int I = 0, class Body>
NEP_DEVICE void for_up_to(int count, Body body) {
  body(Constant<I>{});
  if constexpr (I + 1 < Most) {
    if (I + 1 < count) {
      for_up_to<Most, I + 1>(count, body);
    }
  }
}

}  // namespace nep::cuda
