// From the summed gradient to new parameters, all on the device.
#include "kernels/cuda/update.hpp"
#include "kernels/cuda/warp.cuh"

namespace nep::cuda {
namespace {

// The Team of kernels/math/update.hpp as one block. kernels/cpu/team.hpp explains the loops.
struct BlockTeam {
  using Value = float;

  __device__ static float& at(float* array, int i) { return array[i]; }
  __device__ static float at(const float* array, int i) { return array[i]; }

  template <class Body>
  __device__ void each(int count, Body body) const {
    for (int i = int(threadIdx.x); i < count; i += int(blockDim.x)) {
      body(i);
    }
    __syncthreads();
  }

  template <class Body>
  __device__ void each_value(int count, Body body) const {
    each(count, body);
  }

  template <class Body>
  __device__ void each_row(int count, Body body) const {
    for (int row = int(threadIdx.x) / lanes; row < count; row += int(blockDim.x) / lanes) {
      body(row);
    }
    __syncthreads();
  }

  template <class Body>
  __device__ void along_row(int width, Body body) const {
    for (int column = int(threadIdx.x) % lanes; column < width; column += lanes) {
      body(column);
    }
  }

  __device__ void multiply(const Strided& a, const Matrix& b, const Matrix& c,
                           bool add = false) const {
    const int width = c.width();
    each(c.size(), [&](int i) {
      const float* const left = a.data + i / width * a.row_step;
      const float* const right = b.data + i % width;
      float sum = add ? c.data[i] : 0;
      for (int k = 0; k < b.rows; ++k) {
        sum += left[k * a.inner_step] * right[k * width];
      }
      c.data[i] = sum;
    });
  }

  __device__ void multiply_add(const Strided& a, const Matrix& b, const Matrix& c) const {
    multiply(a, b, c, true);
  }

  __device__ void transpose(const Matrix& in, const Matrix& out) const {
    each(out.size(), [&](int i) {
      const int column = i % out.width();
      out.data[i] = column < in.rows ? in.data[column * in.width() + i / out.width()] : 0;
    });
  }
};

// Turns the fixed-point sums into floats, and clears them for the next step.
__global__ void read_gradient_kernel(const __grid_constant__ Context context,
                                     const OptimizerView optimizer) {
  const Shape& shape = context.model.shape;
  const float scale = present_batch(*context.work).fixed_point_scale;
  double squares = 0;
  for (int i = int(blockIdx.x * blockDim.x + threadIdx.x); i < fixed_sum_count(shape);
       i += int(gridDim.x * blockDim.x)) {
    const unsigned long long sum = context.fixed_sums[i];
    context.fixed_sums[i] = 0;
    if (i < shape.parameters()) {
      const float value = optimizer.gradient[i] = float(from_fixed(sum, scale));
      squares += double(value) * value;
    } else if (i < fixed_sum_count(shape) - 1) {
      optimizer.touched[i - shape.parameters()] = sum > 0 ? 1 : 0;
    } else if (sum > 0) {
      squares = NAN;
    }
  }
  squares = block_sum(squares);
  if (threadIdx.x == 0) {
    optimizer.handover->gradient_squares[blockIdx.x] = squares;
  }
}

// One warp. It also moves on to the next batch.
__global__ void clip_kernel(Work* work, const OptimizerView optimizer, int parts) {
  UpdateHandover& handover = *optimizer.handover;
  double squares = 0;
  each_in_warp(parts, [&](int part) { squares += handover.gradient_squares[part]; });
  squares = warp_sum(squares);
  if (lane() == 0) {
    handover.settings = present_batch(*work).update;
    handover.clip = clip_factor(float(sqrt(squares)), handover.settings,
                                *reinterpret_cast<ClipState*>(optimizer.state));
    ++work->batch;
  }
}

__global__ void __launch_bounds__(2 * block_threads, 1)
    update_kernel(const OptimizerView optimizer, int types, int first, int end) {
  const UpdateSettings settings = optimizer.handover->settings;
  const UpdateArrays arrays{optimizer.parameters,     optimizer.gradient, optimizer.state,
                            optimizer.handover->clip, optimizer.touched,  types};
  float* const scratch = optimizer.scratch + std::size_t(blockIdx.x) * optimizer.scratch_floats;
  for (int i = first + int(blockIdx.x); i < end && arrays.clip != 0; i += int(gridDim.x)) {
    const ParameterBlock block = optimizer.blocks[i];
    if (arrays.is_due(block)) {
      update_block(BlockTeam{}, block, settings, arrays, scratch);
    }
  }
}

}  // namespace

cudaError_t update(const Launch& launch, const Context& context, const OptimizerView& optimizer) {
  const Shape& shape = context.model.shape;
  const int parts = std::min(norm_parts, fixed_sum_count(shape) / (4 * block_threads) + 1);
  cudaError_t status = start(read_gradient_kernel, launch.stream, parts, block_threads,
                             max_warps_per_block * sizeof(double), context, optimizer);
  if (status == cudaSuccess) {
    status = start(clip_kernel, launch.stream, 1, warp_size, 0, context.work, optimizer, parts);
  }
  int first = 0;
  for (const int count : optimizer.blocks_of_scope) {
    if (count > 0 && status == cudaSuccess) {
      status = start(update_kernel, launch.stream, std::min(count, optimizer.launch_blocks),
                     optimizer.launch_threads, 0, optimizer, shape.types, first, first + count);
    }
    first += count;
  }
  return status;
}

}  // namespace nep::cuda
