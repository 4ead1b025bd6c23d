#include "src/backend/cuda/cuda_update.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "kernels/cuda/message.hpp"

namespace nep::cuda {
namespace {

bool is_flat(const ParameterBlock& block) { return !block.rotated && block.scope == Scope::own; }

// The matrix blocks in the order in which their CUDA blocks should start, and then the flat ones.
std::vector<PlacedBlock> in_launch_order(const std::vector<ParameterBlock>& blocks) {
  std::vector<PlacedBlock> placed(blocks.size());
  std::ranges::transform(blocks, placed.begin(), [](const ParameterBlock& block) {
    return PlacedBlock{block, 0};
  });
  std::ranges::stable_sort(placed, std::greater(), [](const PlacedBlock& one) {
    return is_flat(one.block) ? 0 : one.block.state_size();
  });
  return placed;
}

int pair_of_parameter(const Shape& shape, int parameter) {
  const int t = parameter / shape.type_size();
  int u = t;
  if (parameter >= shape.angular_c(t, 0)) {
    u = (parameter - shape.angular_c(t, 0)) / shape.angular.size();
  } else if (parameter >= shape.radial_c(t, 0)) {
    u = (parameter - shape.radial_c(t, 0)) / shape.radial.size();
  }
  return t * shape.types + u;
}

bool continues(const ParameterPiece& piece, const ParameterPiece& next) {
  bool same = piece.pair == next.pair && piece.size + next.size <= max_piece_floats;
  for (int scope = 0; scope < scope_count; ++scope) {
    same =
        same && piece.block[scope] == next.block[scope] &&
        (piece.block[scope] == no_block || piece.source[scope] + piece.size == next.source[scope]);
  }
  return same;
}

// Makes a piece of each pack of parameters, and joins those that continue each other.
std::vector<ParameterPiece> cut_into_pieces(const Shape& shape,
                                            const std::vector<PlacedBlock>& blocks) {
  std::vector<ParameterPiece> packs;
  for (int first = 0; first < shape.parameters(); first += lanes) {
    packs.push_back({.first = first,
                     .size = lanes,
                     .pair = pair_of_parameter(shape, first),
                     .flat_size = 0,
                     .block = {no_block, no_block, no_block},
                     .source = {}});
  }
  for (int number = 0; number < std::ssize(blocks); ++number) {
    const auto& [block, workspace] = blocks[number];
    const int scope = int(block.scope);
    const int source = is_flat(block) ? int(block.state) + BlockState::momentum_offset : workspace;
    NEP_ASSERT(block.scope != Scope::own || block.copies == 1);
    for (int copy = 0; copy < block.copies; ++copy) {
      for (int offset = 0; offset < block.size(); offset += lanes) {
        ParameterPiece& pack = packs[(block.first + copy * block.copy_step + offset) / lanes];
        NEP_ASSERT(pack.block[scope] == no_block);
        pack.block[scope] = number;
        pack.source[scope] = source + offset;
        pack.flat_size = is_flat(block) ? block.size() : pack.flat_size;
      }
    }
  }
  std::vector<ParameterPiece> pieces;
  for (const ParameterPiece& pack : packs) {
    if (!pieces.empty() && continues(pieces.back(), pack)) {
      pieces.back().size += pack.size;
    } else {
      pieces.push_back(pack);
    }
  }
  return pieces;
}

// Gives a refresh the threads and the shared memory that the largest basis can use.
RefreshLaunch plan_refresh(std::span<const PlacedBlock> matrices) {
  int axes = 0;
  for (const auto& [block, workspace] : matrices) {
    axes = std::max(axes, block.rotated ? std::max(block.rows, block.columns) : 0);
  }
  const int most_bytes = gpu_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  const int most_floats = most_bytes / int(sizeof(float));
  const SharedFloats shared = refresh_shared_floats(axes);
  if (shared.needed > most_floats) {
    fail("SOAP cannot rotate {} neurons or descriptors on this GPU; use `optimizer adamw`", axes);
  }
  check(allow_refresh_shared_bytes(most_bytes), "asking for shared memory");
  constexpr int most_warps = max_refresh_threads / warp_size;
  const int warps =
      launch_setting("NEP_CUDA_UPDATE_WARPS", axes * axes / 4 / warp_size + 1, most_warps);
  return {.blocks = axes == 0 ? 0 : std::min(int(matrices.size()), multiprocessors()),
          .threads = warp_size * std::max(warps, axes / 2 / warp_size + 1),  // one for each match
          .shared_floats = std::min(shared.useful, most_floats)};
}

}  // namespace

DeviceUpdate::DeviceUpdate(CudaEvaluator& evaluator, const std::vector<ParameterBlock>& blocks,
                           const std::vector<float>& state)
    : queue_(evaluator.queue()) {
  NEP_ASSERT(state.size() <= std::size_t(std::numeric_limits<int>::max()));
  const Context& context = evaluator.context();
  const Shape& shape = context.model.shape;
  std::vector<PlacedBlock> placed = in_launch_order(blocks);
  const int flat_blocks = int(std::ranges::count_if(blocks, is_flat));
  const std::span<PlacedBlock> matrices = std::span(placed).first(placed.size() - flat_blocks);
  std::vector<MatrixPart> matrix_pieces;
  std::vector<MatrixPart> slices;
  std::vector<std::uint8_t> is_unstarted;
  int workspace = 0;
  for (PlacedBlock& matrix : matrices) {
    const ParameterBlock& block = matrix.block;
    matrix.workspace = std::exchange(workspace, workspace + MatrixWork::floats(block));
    for (int first = 0; first < block.size(); first += max_piece_floats) {
      matrix_pieces.push_back({matrix, first});
    }
    // The covariance of the rows has a column for each row.
    for (int first = 0; first < std::max(block.columns, block.rotated ? block.rows : 0);
         first += lanes) {
      slices.push_back({matrix, first});
    }
    is_unstarted.push_back(block.rotated && state[block.state] == 0 ? 1 : 0);
  }
  const std::vector<ParameterPiece> pieces = cut_into_pieces(shape, placed);

  cudaStream_t stream = queue_.stream();
  view_ = {.piece_count = int(pieces.size()),
           .matrix_piece_count = int(matrix_pieces.size()),
           .slice_count = int(slices.size()),
           .block_count = int(blocks.size()),
           .matrix_block_count = int(matrices.size()),
           .types = shape.types,
           .parameter_count = shape.parameters(),
           .shortens_sums = sums_by_message(shape),
           .blocks = blocks_.upload(placed, stream),
           .pieces = pieces_.upload(pieces, stream),
           .matrix_pieces = matrix_pieces_.upload(matrix_pieces, stream),
           .slices = slices_.upload(slices, stream),
           .work = context.work,
           .fixed_sums = context.fixed_sums,
           .parameters = evaluator.device_parameters(),
           .state = state_.upload(state, stream),
           .workspace = workspace_.reserve(workspace, stream),
           .touched = touched_.reserve(std::size_t(shape.types) * shape.types, stream),
           .awaits_refresh = awaits_refresh_.upload(is_unstarted, stream),
           .steps = steps_.reserve(blocks.size(), stream),
           .handover = handover_.reserve(1, stream)};
  refresh_ = plan_refresh(matrices);
}

void DeviceUpdate::enqueue() {
  queue_.queued(read_gradient(queue_.stream(), view_), "read_gradient");
  queue_.queued(turn_gradients(queue_.stream(), view_), "turn_gradients");
  queue_.queued(turn_directions_back(queue_.stream(), view_), "turn_directions_back");
  queue_.queued(apply_steps(queue_.stream(), view_), "apply_steps");
}

void DeviceUpdate::enqueue_refresh(cudaStream_t stream) {
  if (refresh_.blocks > 0) {
    queue_.queued(refresh(stream, refresh_, view_), "refresh");
  }
}

}  // namespace nep::cuda
