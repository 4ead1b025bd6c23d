// From the summed gradient to new parameters, all on the device.
#include "kernels/cuda/block_team.cuh"
#include "kernels/cuda/fixed_sum.cuh"
#include "kernels/cuda/slice_team.cuh"
#include "kernels/cuda/update.hpp"

namespace nep::cuda {
namespace {

constexpr int piece_warps = 8;  // of a CUDA block, in the kernels where a warp takes a piece
constexpr int piece_threads = piece_warps * warp_size;

NEP_HD int norm_parts(const OptimizerView& optimizer) {
  const int blocks = blocks_for(optimizer.piece_count, piece_warps);
  return blocks < max_norm_parts ? blocks : max_norm_parts;
}

__device__ int warp_in_block() { return int(threadIdx.x / warp_size); }

struct alignas(16) FixedQuad {
  unsigned long long at[4];

  __device__ Quad to_floats(const OptimizerView& optimizer) const {
    Quad floats;
    static_for<0, 4>([&](int i) { floats.at[i] = float_of_sum(at[i], optimizer.shortens_sums); });
    return floats;
  }
};

__device__ FixedQuad& fixed_quad(const OptimizerView& optimizer, int first) {
  return *reinterpret_cast<FixedQuad*>(optimizer.fixed_sums + first);
}

// How many frames hold each pair of types; then the count of overflows.
__device__ unsigned long long* counts_of(const OptimizerView& optimizer) {
  return optimizer.fixed_sums + optimizer.parameter_count;
}

// The sum over the block's warps, in a fixed order, for the first warp.
__device__ Quad sum_over_warps(const Quad& own) {
  auto* const by_thread = reinterpret_cast<Quad*>(dynamic_shared);
  by_thread[threadIdx.x] = own;
  __syncthreads();
  Quad sum{};
  if (warp_in_block() == 0) {
    static_for<0, piece_warps>([&](int warp) { sum.add(by_thread[warp * warp_size + lane()], 1); });
  }
  return sum;
}

// A matrix block's gradient is the sum over its copies, which the warps share out.
__device__ void sum_copies(const OptimizerView& optimizer, const MatrixPart& piece) {
  const ParameterBlock& block = piece.placed.block;
  const int offset = piece.first + 4 * lane();
  const int own_copy = warp_in_block() + lane() * piece_warps;
  unsigned present = __ballot_sync(
      all_lanes, own_copy < block.copies &&
                     (block.copies == 1 ||
                      counts_of(optimizer)[block.pair_of_copy(own_copy, optimizer.types)] != 0));
  static_assert(max_types <= piece_threads);
  present = offset < block.size() ? present : 0;
  Quad sum{};
  constexpr int at_once = 4;  // so that their loads overlap
  for (int copy = warp_in_block(); present != 0;
       copy += at_once * piece_warps, present >>= at_once) {
    FixedQuad terms[at_once]{};
    static_for<0, at_once>([&](int i) {
      if ((present >> i & 1U) != 0) {
        terms[i] = fixed_quad(optimizer,
                              block.first + (copy + i * piece_warps) * block.copy_step + offset);
      }
    });
    static_for<0, at_once>([&](int i) { sum.add(terms[i].to_floats(optimizer), 1); });
  }
  sum = sum_over_warps(sum);
  if (warp_in_block() == 0 && offset < block.size()) {
    store_quad(optimizer.workspace + piece.placed.workspace + offset, sum);
  }
}

__device__ void sum_squares(const OptimizerView& optimizer, int part) {
  const int parts = norm_parts(optimizer);
  Quad squares{};
  for (int i = part * piece_warps + warp_in_block(); i < optimizer.piece_count;
       i += parts * piece_warps) {
    const ParameterPiece piece = optimizer.pieces[i];
    if (4 * lane() < piece.size && counts_of(optimizer)[piece.pair] != 0) {
      const FixedQuad sums = fixed_quad(optimizer, piece.first + 4 * lane());
      const Quad gradient = sums.to_floats(optimizer);
      gradient.add_product_to(squares.at[0], gradient);
    }
  }
  const float sum = warp_sum(sum_over_warps(squares).at[0]);
  if (threadIdx.x == 0) {
    optimizer.handover->gradient_squares[part] = sum;
  }
}

// Copies what a later kernel changes while it is still being read.
__device__ void hand_over(const OptimizerView& optimizer) {
  const int pairs = optimizer.types * optimizer.types;
  for (int pair = int(threadIdx.x); pair < pairs; pair += piece_threads) {
    optimizer.touched[pair] = counts_of(optimizer)[pair] != 0 ? 1 : 0;
  }
  if (threadIdx.x == 0) {
    const Batch& batch = present_batch(*optimizer.work);
    const bool overflowed = counts_of(optimizer)[pairs] != 0;
    UpdateHandover& handover = *optimizer.handover;
    handover.earlier = *reinterpret_cast<const ClipState*>(optimizer.state);
    handover.settings = batch.update;
    handover.fixed_point_unit = overflowed ? NAN : 1 / batch.fixed_point_scale;
    ++optimizer.work->batch;
  }
}

__global__ void read_gradient_kernel(const __grid_constant__ OptimizerView optimizer) {
  const int number = int(blockIdx.x) - 1;
  if (number < 0) {
    hand_over(optimizer);
  } else if (number < optimizer.matrix_piece_count) {
    const MatrixPart piece = optimizer.matrix_pieces[number];
    sum_copies(optimizer, piece);
  } else {
    sum_squares(optimizer, number - optimizer.matrix_piece_count);
  }
}

// Every warp works this out for itself, which is quicker than another kernel. 0 leaves the step
// out.
__device__ float gradient_factor(const UpdateHandover& handover, ClipState& state) {
  Quad squares{};
  static_for<0, max_norm_parts / (4 * warp_size)>([&](int i) {
    squares.add(load_quad(handover.gradient_squares + 4 * (i * warp_size + lane())), 1);
  });
  const float sum = warp_sum(squares.at[0] + squares.at[1] + squares.at[2] + squares.at[3]);
  const float unit = handover.fixed_point_unit;
  const float clip = clip_factor(sqrtf(sum) * unit, handover.settings, state);
  return clip == 0 ? 0 : clip * unit;
}

__device__ bool is_due(const OptimizerView& optimizer, const ParameterBlock& block, float factor) {
  return factor != 0 && block.is_due(optimizer.touched, optimizer.types);
}

// Clips the gradient, and takes Adam's step in each matrix block's bases.
__global__ void __launch_bounds__(slice_threads, 4)
    turn_gradients_kernel(const __grid_constant__ OptimizerView optimizer) {
  const UpdateSettings settings = optimizer.handover->settings;
  ClipState clip_state = optimizer.handover->earlier;
  const float factor = gradient_factor(*optimizer.handover, clip_state);
  if (int(blockIdx.x) == optimizer.slice_count) {
    if (threadIdx.x == 0) {
      *reinterpret_cast<ClipState*>(optimizer.state) = clip_state;
      optimizer.handover->gradient_factor = factor;
    }
    return;
  }
  const MatrixPart slice = optimizer.slices[blockIdx.x];
  const ParameterBlock& block = slice.placed.block;
  if (slice.first >= block.columns || !is_due(optimizer, block, factor)) {
    return;
  }
  const SliceTeam team{slice.first};
  const BlockState state = block_state(block, optimizer.state);
  const MatrixWork work = MatrixWork::at(block, {optimizer.workspace + slice.placed.workspace});
  const int step = next_step(state, settings);
  if (block.rotated) {
    into_bases(team, state, work.gradient, work.half_turned, work.turned_gradient);
  }
  float* const gradients = (block.rotated ? work.turned_gradient : work.gradient).data;
  float* const directions = (block.rotated ? work.turned_direction : work.gradient).data;
  team.each_entry(work.gradient, [&](int row, int column) {
    const int i = row * work.gradient.width() + column;
    const float gradient = gradients[i] *= factor;
    directions[i] = adam_at(float(step), settings)
                        .direction(gradient, state.momentum.data[i], state.variance.data[i]);
  });
}

__device__ void count_step(const OptimizerView& optimizer, int number, float factor) {
  const ParameterBlock block = optimizer.blocks[number].block;
  const UpdateSettings settings = optimizer.handover->settings;
  BlockStep result{descent_of(block, settings), is_due(optimizer, block, factor), {}};
  if (result.is_due) {
    const BlockState state = block_state(block, optimizer.state);
    const int step = next_step(state, settings);
    *state.steps = float(step);
    result.adam = adam_at(float(step), settings);
    if (block.rotated && ends_with_refresh(step, settings)) {
      optimizer.awaits_refresh[number] = 1;
    }
  }
  optimizer.steps[number] = result;
}

// A CUDA block for each slice, and then a thread for each of the optimizer's blocks.
__global__ void __launch_bounds__(slice_threads, 4)
    turn_directions_back_kernel(const __grid_constant__ OptimizerView optimizer) {
  const float factor = optimizer.handover->gradient_factor;
  if (const int number = thread_in_grid() - optimizer.slice_count * slice_threads; number >= 0) {
    if (number < optimizer.block_count) {
      count_step(optimizer, number, factor);
    }
    return;
  }
  const MatrixPart slice = optimizer.slices[blockIdx.x];
  const ParameterBlock& block = slice.placed.block;
  const float decay = optimizer.handover->settings.covariance_decay;
  if (block.rotated && is_due(optimizer, block, factor)) {
    const SliceTeam team{slice.first};
    const BlockState state = block_state(block, optimizer.state);
    const MatrixWork work = MatrixWork::at(block, {optimizer.workspace + slice.placed.workspace});
    out_of_bases(team, state, work.turned_direction, work.half_turned, work.gradient);
    add_to_covariances(team, state, decay, work.turned_gradient, work.transposed);
  }
}

// Moves a flat block's averages on, and returns its direction.
__device__ Quad flat_direction(const Adam& adam, const Quad& gradient, float factor, float* momenta,
                               float* variances) {
  Quad momentum = load_quad(momenta);
  Quad variance = load_quad(variances);
  Quad direction;
  static_for<0, 4>([&](int i) {
    direction.at[i] = adam.direction(gradient.at[i] * factor, momentum.at[i], variance.at[i]);
  });
  store_quad(momenta, momentum);
  store_quad(variances, variance);
  return direction;
}

// Each parameter takes the steps of its blocks in the order of their scopes.
__global__ void apply_steps_kernel(const __grid_constant__ OptimizerView optimizer) {
  for (int i = thread_in_grid(); i <= optimizer.types * optimizer.types;
       i += int(gridDim.x * blockDim.x)) {
    counts_of(optimizer)[i] = 0;
  }
  const int number = thread_in_grid() / warp_size;
  if (number >= optimizer.piece_count) {
    return;
  }
  const ParameterPiece piece = optimizer.pieces[number];
  const int offset = 4 * lane();
  if (offset >= piece.size) {
    return;
  }
  const float factor = optimizer.handover->gradient_factor;
  const bool has_gradient = optimizer.touched[piece.pair] != 0;
  Quad parameters = load_quad(optimizer.parameters + piece.first + offset);
  BlockStep steps[scope_count]{};
  Quad directions[scope_count]{};
  static_for<0, scope_count>([&](int scope) {
    if (piece.block[scope] != no_block) {
      steps[scope] = optimizer.steps[piece.block[scope]];
      if (scope > 0 || piece.flat_size == 0) {
        directions[scope] = load_quad(optimizer.workspace + piece.source[scope] + offset);
      }
    }
  });
  FixedQuad sums{};
  if (has_gradient) {
    sums = fixed_quad(optimizer, piece.first + offset);
    fixed_quad(optimizer, piece.first + offset) = {};
  }
  if (piece.flat_size > 0 && steps[0].is_due) {
    float* const momenta = optimizer.state + piece.source[0] + offset;
    directions[0] = flat_direction(steps[0].adam, sums.to_floats(optimizer), factor, momenta,
                                   momenta + piece.flat_size);
  }
  static_for<0, scope_count>([&](int scope) {
    if (steps[scope].is_due) {
      static_for<0, 4>([&](int i) {
        parameters.at[i] = steps[scope].descent.moved(parameters.at[i], directions[scope].at[i]);
      });
    }
  });
  store_quad(optimizer.parameters + piece.first + offset, parameters);
}

__global__ void __launch_bounds__(max_refresh_threads, 1)
    refresh_kernel(const __grid_constant__ OptimizerView optimizer, int shared_floats) {
  const BlockTeam team{shared_floats};
  for (int i = int(blockIdx.x); i < optimizer.matrix_block_count; i += int(gridDim.x)) {
    if (optimizer.awaits_refresh[i] != 0) {
      const PlacedBlock placed = optimizer.blocks[i];
      const BlockState state = block_state(placed.block, optimizer.state);
      if (*state.steps == 0) {
        start_bases(team, state);
      } else {
        refresh_bases(team, state, {optimizer.workspace + placed.workspace});
      }
      team.each(1, [&](int) { optimizer.awaits_refresh[i] = 0; });
    }
  }
}

}  // namespace

cudaError_t read_gradient(cudaStream_t stream, const OptimizerView& optimizer) {
  const int blocks = 1 + optimizer.matrix_piece_count + norm_parts(optimizer);
  return start(read_gradient_kernel, stream, blocks, piece_threads, piece_threads * sizeof(Quad),
               optimizer);
}

cudaError_t turn_gradients(cudaStream_t stream, const OptimizerView& optimizer) {
  return start(turn_gradients_kernel, stream, optimizer.slice_count + 1, slice_threads, 0,
               optimizer);
}

cudaError_t turn_directions_back(cudaStream_t stream, const OptimizerView& optimizer) {
  const int blocks = optimizer.slice_count + blocks_for(optimizer.block_count, slice_threads);
  return start(turn_directions_back_kernel, stream, blocks, slice_threads, 0, optimizer);
}

cudaError_t apply_steps(cudaStream_t stream, const OptimizerView& optimizer) {
  return start(apply_steps_kernel, stream, blocks_for(optimizer.piece_count, piece_warps),
               piece_threads, 0, optimizer);
}

SharedFloats refresh_shared_floats(int axes) {
  const SweepLayout sweep(axes);
  return {sweep.rotation, sweep.end};
}

cudaError_t allow_refresh_shared_bytes(int bytes) {
  return cudaFuncSetAttribute(refresh_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
}

cudaError_t refresh(cudaStream_t stream, const RefreshLaunch& launch,
                    const OptimizerView& optimizer) {
  return start(refresh_kernel, stream, launch.blocks, launch.threads,
               launch.shared_floats * sizeof(float), optimizer, launch.shared_floats);
}

}  // namespace nep::cuda
