// The last kernels of a step: from the summed gradient to new parameters.
//
// The optimizer's blocks are of two kinds here. A matrix block is rotated or shared between types,
// and its direction is found first. A flat block is plain Adam, which is done parameter by
// parameter when all steps are applied.
#pragma once

#include <algorithm>

#include "kernels/cuda/kernels.hpp"

namespace nep::cuda {

inline constexpr int max_piece_floats = 128;  // four for each lane of a warp
inline constexpr int max_norm_parts = 512;
inline constexpr int max_refresh_threads = 512;
inline constexpr int no_block = -1;

// Consecutive parameters that have the same blocks, and the same pair of types.
struct alignas(16) ParameterPiece {
  int first, size;
  int pair;                 // t * types + u; the gradient is 0 in a step that does not hold it
  int flat_size;            // of its own block if that is flat, and otherwise 0
  int block[scope_count];   // or no_block
  int source[scope_count];  // its direction in the workspace, or a flat block's momentum in the
                            // state
};

struct PlacedBlock {
  ParameterBlock block;
  int workspace;  // where a matrix block's MatrixWork is
};

// A matrix block's part of the workspace. A refresh takes all of it as scratch.
struct MatrixWork {
  Matrix gradient;  // in the fixed point's units; it is then replaced by the direction
  Matrix half_turned, turned_gradient, turned_direction, transposed;

  NEP_HD static MatrixWork at(const ParameterBlock& block, MatrixArena arena) {
    const int r = block.rows;
    const int c = block.columns;
    return {arena.take(r, c), arena.take(r, c), arena.take(r, c), arena.take(r, c),
            arena.take(c, r)};
  }
  static int floats(const ParameterBlock& block) {
    return std::max(4 * block.size() + block.columns * padded(block.rows), block.scratch_size());
  }
};

// What one CUDA block takes of a matrix block.
struct MatrixPart {
  PlacedBlock placed;
  int first;  // of a piece, its first float; of a slice, its first column
};

// What a block does in the present step.
struct alignas(16) BlockStep {
  Descent descent;
  bool is_due;
  Adam adam;  // of a flat block
};

// What the kernels of an update hand to each other.
struct UpdateHandover {
  alignas(16) float gradient_squares[max_norm_parts];  // in units of the fixed point
  ClipState earlier;
  UpdateSettings settings;
  float fixed_point_unit;
  float gradient_factor;  // from the fixed point to the clipped gradient
};

struct OptimizerView {
  // How the work is cut up depends on the model alone, so every GPU gives the same results.
  int piece_count, matrix_piece_count, slice_count;
  int block_count, matrix_block_count;
  int types, parameter_count;
  bool shortens_sums;         // as kernels/cuda/message.hpp explains
  const PlacedBlock* blocks;  // the matrix blocks, largest first, and then the flat ones
  const ParameterPiece* pieces;
  const MatrixPart* matrix_pieces;  // of up to max_piece_floats
  const MatrixPart* slices;         // of one pack of columns
  Work* work;
  unsigned long long* fixed_sums;
  float* parameters;
  float* state;
  float* workspace;
  std::uint8_t* touched;         // [t][u]
  std::uint8_t* awaits_refresh;  // [matrix block]
  BlockStep* steps;              // [block]
  UpdateHandover* handover;
};

// In the order of a step. They work on the present batch, move on to the next, and leave
// Context::fixed_sums at zero.
cudaError_t read_gradient(cudaStream_t stream, const OptimizerView& optimizer);
cudaError_t turn_gradients(cudaStream_t stream, const OptimizerView& optimizer);
cudaError_t turn_directions_back(cudaStream_t stream, const OptimizerView& optimizer);
cudaError_t apply_steps(cudaStream_t stream, const OptimizerView& optimizer);

struct RefreshLaunch {
  int blocks, threads, shared_floats;
};

struct SharedFloats {
  int needed, useful;
};
// The shared memory for the refresh of a basis with this many axes.
SharedFloats refresh_shared_floats(int axes);
// Call it before the first refresh, and outside a capture.
cudaError_t allow_refresh_shared_bytes(int bytes);

// Refreshes the bases that await it, or starts them if their block has taken no step. It may run at
// any time before the next read_gradient().
cudaError_t refresh(cudaStream_t stream, const RefreshLaunch& launch,
                    const OptimizerView& optimizer);

}  // namespace nep::cuda
