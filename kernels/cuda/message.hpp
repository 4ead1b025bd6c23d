// How the ranks sum the gradient of a model with many types. Only the networks and the pairs of
// types that the step holds travel, without their padding. Each rank gets one share of the exact
// integer sums, shortens them to three bytes, and passes them to the others. One rank alone
// shortens its sums alike, so the bits do not depend on the number of ranks.
#pragma once

#include "kernels/cuda/kernels.hpp"

namespace nep::cuda {

// A float's sign, its exponent, and 16 significant bits.
inline constexpr int short_sum_bytes = 3;
inline constexpr std::uint16_t no_pair = 0xFFFF;

// Whether the gradient travels in such a message. A small one is summed whole, which takes less
// time.
inline bool sums_by_message(const Shape& shape) { return shape.parameters() > 1 << 16; }

// A message is the count of overflows, then `networks` networks, and then the coefficients of
// `pairs` pairs. It may have room for more than a step needs, and is filled up with zeros.
struct MessageView {
  Shape shape;
  int networks, pairs;
  int share;  // the values for each rank
  int rank, ranks;
  const std::uint16_t* contents;  // [batch][networks + pairs] of t * types + u, or no_pair
  const Work* work;
  unsigned long long* fixed_sums;
  unsigned long long* sums;  // [rank][share]
  std::uint8_t* short_sums;  // [rank][share][short_sum_bytes]

  NEP_HD int network_values() const { return (shape.descriptors + 2) * shape.neurons + 1; }
  NEP_HD int radial_values() const { return shape.radial.basis * shape.radial.functions; }
  NEP_HD int pair_values() const {
    return radial_values() + shape.angular.basis * shape.angular.functions;
  }
  NEP_HD int values() const { return 1 + networks * network_values() + pairs * pair_values(); }
};

// From Context::fixed_sums to `sums`.
cudaError_t pack_message(cudaStream_t stream, const MessageView& message);
// From this rank's share of `sums` to its share of `short_sums`.
cudaError_t shorten_share(cudaStream_t stream, const MessageView& message);
// From `short_sums` to Context::fixed_sums, where it also marks the pairs that the step holds.
cudaError_t unpack_message(cudaStream_t stream, const MessageView& message);

}  // namespace nep::cuda
