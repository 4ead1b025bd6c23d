// Step 3 of docs/architecture.md. A warp takes a small frame, and a block a large one. They sum
// the atoms' parts, and find the loss and its derivatives.
#include "kernels/cuda/warp.cuh"

namespace nep::cuda {
namespace {

constexpr int block_warps = 8;
constexpr int block_threads = block_warps * warp_size;

// A thread's or a warp's part of a frame.
struct Part {
  FrameTotals totals;
  double force_squares, force_loss;

  // Calls body(a number of this part, the same of the other).
  template <class Body>
  NEP_DEVICE void for_each_with(const Part& other, Body body) {
    body(totals.energy, other.totals.energy);
    static_for<0, virial_size>([&](int i) { body(totals.virial[i], other.totals.virial[i]); });
    body(force_squares, other.force_squares);
    body(force_loss, other.force_loss);
  }
};

NEP_DEVICE Vec3<float> take_force(unsigned long long* fixed) {
  const auto component = [&](int i) {
    return float(static_cast<long long>(fixed[i])) * (1 / force_scale);
  };
  const Vec3<float> force{component(0), component(1), component(2)};
  fixed[0] = fixed[1] = fixed[2] = 0;
  return force;
}

// Of thread `rank` among the `threads` that share a frame. It also stores the forces, and the
// loss's derivatives by them. Returns the sum over the warp.
NEP_DEVICE Part part_of_warp(const Context& context, const BatchEntry& entry, int rank,
                             int threads) {
  const Work& work = *context.work;
  const DeviceFrame& frame = global(work.frames)[entry.frame];
  const LossTerm term = term_for(target::force, frame.label.is_unusual, present_batch(work).loss);
  const ForceLabel* const labels = global(frame.force_labels);
  Part part{};
  LossSums sums{};
  const int pair_totals = context.layout.tiles_of(entry.atoms) * tile_warps;
  NEP_UNROLL(1)
  for (int i = rank; i < pair_totals; i += threads) {
    const PairTotals totals = global(work.pair_totals)[entry.first_tile * tile_warps + i];
    part.totals.energy += totals.energy;
    static_for<0, virial_size>([&](int c) { part.totals.virial[c] += totals.virial[c]; });
  }
  NEP_UNROLL(1)
  for (int atom = rank; atom < entry.atoms; atom += threads) {
    const std::size_t i = std::size_t(entry.first_atom) + atom;
    const ForceLabel label = labels[atom];
    part.totals.energy += global(work.energies)[i];
    const Vec3<float> force = take_force(global(work.fixed_forces) + 4 * i);
    global(work.forces)[i] = force;
    global(work.dL_dF)[i] = {force_loss(force, label, term, sums)};
  }
  part.force_squares = sums.squares[target::force];
  part.force_loss = sums.loss[target::force];
  part.for_each_with(part, [](double& sum, double own) { sum = warp_sum(own); });
  return part;
}

// By one thread.
NEP_DEVICE void store_loss(const Work& work, int number, const Part& whole) {
  const DeviceFrame& frame = global(work.frames)[global(work.entries)[number].frame];
  LossSums sums{};
  sums.squares[target::force] = whole.force_squares;
  sums.loss[target::force] = whole.force_loss;
  const FrameSlopes slopes = frame_loss(whole.totals.energy, whole.totals.virial, frame.atoms,
                                        frame.label, present_batch(work).loss, sums);
  global(work.slopes)[number] = slopes;
  global(work.sums)[number] = sums;
  global(work.totals)[number] = whole.totals;
}

// The update leaves out the pairs of types that no frame of the batch holds. By one warp.
NEP_DEVICE void count_type_pairs(const Context& context, const BatchEntry& entry) {
  const Shape& shape = context.model.shape;
  const DeviceFrame& frame = global(context.work->frames)[entry.frame];
  const std::uint8_t* const type = global(frame.type);
  NEP_UNROLL(1)
  for (int i = lane(); i < frame.types * frame.types; i += warp_size) {
    const int pair = type[i / frame.types] * shape.types + type[i % frame.types];
    atomicAdd(context.fixed_sums + shape.parameters() + pair, 1ULL);
  }
}

NEP_DEVICE void take_large_frame(const Context& context, const BatchEntry& entry, int number) {
  Part* const by_warp = reinterpret_cast<Part*>(dynamic_shared);
  Part part = part_of_warp(context, entry, int(threadIdx.x), block_threads);
  if (lane() == 0) {
    by_warp[threadIdx.x / warp_size] = part;
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    NEP_UNROLL(1)
    for (int warp = 1; warp < block_warps; ++warp) {
      part.for_each_with(by_warp[warp], [](double& sum, double other) { sum += other; });
    }
    store_loss(*context.work, number, part);
  }
  __syncthreads();
}

// The first `large_blocks` blocks take the large frames, and the rest the small ones.
__global__ void __launch_bounds__(block_threads, 2)
    frame_losses_kernel(const __grid_constant__ Context context, int large_blocks, bool training) {
  constexpr int most_small_atoms = 4 * warp_size;
  const Work& work = *context.work;
  const int first = present_batch(work).first_entry;
  const int end = first + present_batch(work).entries;
  if (int(blockIdx.x) < large_blocks) {
    for (int number = first + int(blockIdx.x); number < end; number += large_blocks) {
      if (const BatchEntry& entry = global(work.entries)[number]; entry.atoms > most_small_atoms) {
        take_large_frame(context, entry, number);
      }
    }
    return;
  }
  const int warp = (int(blockIdx.x) - large_blocks) * block_warps + int(threadIdx.x / warp_size);
  const int warps = (int(gridDim.x) - large_blocks) * block_warps;
  for (int number = first + warp; number < end; number += warps) {
    const BatchEntry& entry = global(work.entries)[number];
    if (entry.atoms <= most_small_atoms) {
      const Part whole = part_of_warp(context, entry, lane(), warp_size);
      if (lane() == 0) {
        store_loss(work, number, whole);
      }
    }
    if (training) {
      count_type_pairs(context, entry);
    }
  }
}

}  // namespace

cudaError_t frame_losses(const Launch& launch, const Context& context, bool training) {
  // A multiprocessor holds two of these blocks, and Launch has many more for each.
  const int blocks_per_kind = launch.blocks / 16 + 1;
  return start(frame_losses_kernel, launch.stream, 2 * blocks_per_kind, block_threads,
               block_warps * sizeof(Part), context, blocks_per_kind, training);
}

}  // namespace nep::cuda
