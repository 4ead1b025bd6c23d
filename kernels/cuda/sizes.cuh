// Each atom kernel is compiled three times from the same code, knowing more or less of the model's
// sizes. apply() returns the kernel's argument with the known sizes as constants, and the compiler
// does the rest: it drops the other cases, and most arithmetic on addresses.
#pragma once

#include <cstring>

#include "kernels/cuda/layout_of.hpp"
#include "kernels/cuda/unrolling.cuh"

namespace nep::cuda {

using OneToEight = Choices<1, 2, 3, 4, 5, 6, 7, 8>;

// Each has the cases that it compiles: of l_max, of the unrolled basis, and of the n in a pack.
struct AnySizes {
  static constexpr bool is_usual = false;
  static constexpr int l_max = max_l, basis = max_basis;  // at most
  using Degrees = OneToEight;
  using Bases = BasisSizes;
  using Functions = OneToEight;

  static NEP_DEVICE const Context& apply(const Context& context) { return context; }
};

// Those of is_usual(). They need far fewer registers than l_max 8 does.
struct UsualSizes {
  static constexpr bool is_usual = true;
  static constexpr int l_max = 4, basis = max_basis;
  using Degrees = Choices<l_max>;
  using Bases = BasisSizes;
  using Functions = Choices<3, 4, 5, 6, 7, 8>;

  static NEP_DEVICE Context apply(Context context) {
    context.model.shape.l_max = l_max;
    context.layout.harmonics = HarmonicRows(l_max);
    context.layout.radial_c.width = context.layout.angular_c.width = lanes;
    return context;
  }
};

// The default model, with any number of types.
struct DefaultSizes {
  static constexpr bool is_usual = true;
  static constexpr int l_max = 4, basis = 7;
  using Degrees = Choices<l_max>;
  using Bases = Choices<basis>;
  using Functions = Choices<7>;

  static NEP_HD constexpr Shape shape(int types) {
    return {types, {7, basis}, {7, basis}, l_max, 1, 42, 30};
  }
  static bool fit(const Shape& given) {
    const Shape own = shape(given.types);
    return std::memcmp(&own, &given, sizeof own) == 0;
  }
  static NEP_DEVICE Context apply(const Context& given) {
    constexpr Layout known = layout_of(shape(1));
    Context context = given;
    context.model.shape = shape(given.model.shape.types);
    context.layout = known;
    context.layout.type_size = given.layout.type_size;
    context.layout.angular_c.first = given.layout.angular_c.first;
    return context;
  }
};

// Calls body(first, count) for each pack of the angular n, with a compile-time count.
template <class Sizes, class Body>
NEP_DEVICE void for_each_function_pack(const Context& context, Body body) {
  NEP_UNROLL(1)
  for (int first = 0; first < context.layout.angular_c.width; first += lanes) {
    with_size(context.model.shape.angular.functions - first, typename Sizes::Functions{},
              [&](auto count) { body(first, count); });
  }
}

// For the blocks that a multiprocessor is to hold, which limit a kernel's registers.
template <class Sizes>
constexpr int by_sizes(int for_default, int for_usual, int for_any) {
  return std::is_same_v<Sizes, DefaultSizes> ? for_default : Sizes::is_usual ? for_usual : for_any;
}

// Returns body(the narrowest of the three that fits).
template <class Body>
cudaError_t with_known_sizes(const Shape& shape, Body body) {
  if (DefaultSizes::fit(shape)) {
    return body(DefaultSizes{});
  }
  return is_usual(shape) ? body(UsualSizes{}) : body(AnySizes{});
}

}  // namespace nep::cuda
