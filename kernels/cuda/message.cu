#include "kernels/cuda/fixed_sum.cuh"
#include "kernels/cuda/message.hpp"

namespace nep::cuda {
namespace {

constexpr int message_threads = 256;
constexpr int nowhere = -1;

// Where a value of the message is in Context::fixed_sums.
struct Origin {
  int sum;
  int count;  // of the frames that hold its pair, for the first value of a pair
};

__device__ int with_padding(int value, int columns) {
  return value / columns * padded(columns) + value % columns;
}

__device__ Origin origin_of(const MessageView& message, int value) {
  const Shape& shape = message.shape;
  if (value == 0 || value >= message.values()) {
    return {value == 0 ? fixed_sum_count(shape) - 1 : nowhere, nowhere};
  }
  const int in_pairs = value - 1 - message.networks * message.network_values();
  const bool is_network = in_pairs < 0;
  const int in_part = is_network ? value - 1 : in_pairs;
  const int item_values = is_network ? message.network_values() : message.pair_values();
  const int item = in_part / item_values + (is_network ? 0 : message.networks);
  const int i = in_part % item_values;
  const int pair =
      message.contents[message.work->batch * (message.networks + message.pairs) + item];
  if (pair == no_pair) {
    return {nowhere, nowhere};
  }
  const int t = pair / shape.types;
  const int u = pair % shape.types;
  if (is_network) {  // the energy offset is the start of one more row
    return {shape.weights(t) + with_padding(i, shape.neurons), nowhere};
  }
  const int angular = i - message.radial_values();
  return {angular < 0 ? shape.radial_c(t, u) + with_padding(i, shape.radial.functions)
                      : shape.angular_c(t, u) + with_padding(angular, shape.angular.functions),
          i == 0 ? shape.parameters() + pair : nowhere};
}

__global__ void pack_message_kernel(const __grid_constant__ MessageView message) {
  if (const int value = thread_in_grid(); value < message.ranks * message.share) {
    const int sum = origin_of(message, value).sum;
    message.sums[value] = sum == nowhere ? 0 : message.fixed_sums[sum];
  }
}

__global__ void shorten_share_kernel(const __grid_constant__ MessageView message) {
  if (thread_in_grid() < message.share) {
    const int value = message.rank * message.share + thread_in_grid();
    const unsigned bits = __float_as_uint(float_of_sum(message.sums[value], true));
    static_for<0, short_sum_bytes>([&](int i) {
      message.short_sums[short_sum_bytes * value + i] = std::uint8_t(bits >> (8 * i + 8));
    });
  }
}

__global__ void unpack_message_kernel(const __grid_constant__ MessageView message) {
  const int value = thread_in_grid();
  const Origin origin = origin_of(message, value);
  if (origin.sum != nowhere) {
    unsigned bits = 0;
    static_for<0, short_sum_bytes>([&](int i) {
      bits |= unsigned(message.short_sums[short_sum_bytes * value + i]) << (8 * i + 8);
    });
    message.fixed_sums[origin.sum] = __float2ll_rn(__uint_as_float(bits));
  }
  if (origin.count != nowhere) {
    message.fixed_sums[origin.count] = 1;
  }
}

cudaError_t start_for_values(void (*kernel)(MessageView), cudaStream_t stream, int values,
                             const MessageView& message) {
  return start(kernel, stream, blocks_for(values, message_threads), message_threads, 0, message);
}

}  // namespace

cudaError_t pack_message(cudaStream_t stream, const MessageView& message) {
  return start_for_values(pack_message_kernel, stream, message.ranks * message.share, message);
}

cudaError_t shorten_share(cudaStream_t stream, const MessageView& message) {
  return start_for_values(shorten_share_kernel, stream, message.share, message);
}

cudaError_t unpack_message(cudaStream_t stream, const MessageView& message) {
  return start_for_values(unpack_message_kernel, stream, message.values(), message);
}

}  // namespace nep::cuda
