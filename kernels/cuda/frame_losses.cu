// Step 3 of docs/architecture.md. A block takes a frame: it sums the atoms' parts, and finds the
// loss and its derivatives.
#include "kernels/cuda/warp.cuh"

namespace nep::cuda {
namespace {

// A thread's or a warp's part of a frame.
struct Part {
  FrameTotals totals;
  double force_squares, force_loss;

  // Calls body(a number of this part, the same of the other).
  template <class Body>
  __device__ void for_each_with(const Part& other, Body body) {
    body(totals.energy, other.totals.energy);
    static_for<0, virial_size>([&](int i) { body(totals.virial[i], other.totals.virial[i]); });
    body(force_squares, other.force_squares);
    body(force_loss, other.force_loss);
  }
};

__device__ Vec3<float> take_force(unsigned long long* fixed) {
  const auto component = [&](int i) {
    return float(static_cast<long long>(fixed[i])) * (1 / force_scale);
  };
  const Vec3<float> force{component(0), component(1), component(2)};
  fixed[0] = fixed[1] = fixed[2] = 0;
  return force;
}

// Also stores the forces, and the loss's derivatives by them.
__device__ Part part_of_thread(const Work& work, const BatchEntry& entry, const DeviceFrame& frame,
                               int pair_totals) {
  const LossTerm term = term_for(target::force, frame.label.is_unusual, present_batch(work).loss);
  Part part{};
  LossSums sums{};
  for (int atom = int(threadIdx.x); atom < frame.atoms; atom += block_threads) {
    const std::size_t i = std::size_t(entry.first_atom) + atom;
    const ForceLabel label = global(frame.force_labels)[atom];
    part.totals.energy += global(work.energies)[i];
    const Vec3<float> force = take_force(global(work.fixed_forces) + 4 * i);
    global(work.forces)[i] = force;
    global(work.dL_dF)[i] = {force_loss(force, label, term, sums)};
  }
  for (int i = int(threadIdx.x); i < pair_totals; i += block_threads) {
    const PairTotals totals = global(work.pair_totals)[entry.first_tile * tile_warps + i];
    part.totals.energy += totals.energy;
    static_for<0, virial_size>([&](int c) { part.totals.virial[c] += totals.virial[c]; });
  }
  part.force_squares = sums.squares[target::force];
  part.force_loss = sums.loss[target::force];
  return part;
}

__device__ void find_frame_loss(const Context& context, const Work& work, int number) {
  const BatchEntry& entry = global(work.entries)[number];
  const DeviceFrame& frame = global(work.frames)[entry.frame];
  const int pair_totals = context.layout.tiles_of(frame.atoms) * tile_warps;
  const int threads = smaller(frame.atoms > pair_totals ? frame.atoms : pair_totals, block_threads);
  Part* const of_warps = reinterpret_cast<Part*>(dynamic_shared);
  Part part{};
  if (int(threadIdx.x) - lane() < threads) {
    part = part_of_thread(work, entry, frame, pair_totals);
    part.for_each_with(part, [](double& sum, double own) { sum = warp_sum(own); });
    if (lane() == 0) {
      of_warps[threadIdx.x / warp_size] = part;
    }
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp * warp_size < threads; ++warp) {
      part.for_each_with(of_warps[warp], [](double& sum, double other) { sum += other; });
    }
    LossSums sums{};
    sums.squares[target::force] = part.force_squares;
    sums.loss[target::force] = part.force_loss;
    global(work.slopes)[number] = frame_loss(part.totals.energy, part.totals.virial, frame.atoms,
                                             frame.label, present_batch(work).loss, sums);
    global(work.sums)[number] = sums;
    global(work.totals)[number] = part.totals;
  }
  __syncthreads();
}

// The update leaves out the pairs of types that no frame of the batch holds. By the last warp.
__device__ void count_type_pairs(const Context& context, const DeviceFrame& frame) {
  const Shape& shape = context.model.shape;
  const std::uint8_t* const type = global(frame.type);
  for (int i = lane(); i < frame.types * frame.types; i += warp_size) {
    const int pair = type[i / frame.types] * shape.types + type[i % frame.types];
    atomicAdd(context.fixed_sums + shape.parameters() + pair, 1ULL);
  }
}

__global__ void __launch_bounds__(block_threads, 3)
    frame_losses_kernel(const __grid_constant__ Context context, bool training) {
  const Work work = *context.work;
  const int first = present_batch(work).first_entry;
  const int end = first + present_batch(work).entries;
  for (int entry = first + int(blockIdx.x); entry < end; entry += int(gridDim.x)) {
    if (training && threadIdx.x >= block_threads - warp_size) {
      count_type_pairs(context, global(work.frames)[global(work.entries)[entry].frame]);
    }
    find_frame_loss(context, work, entry);
  }
}

}  // namespace

cudaError_t frame_losses(const Launch& launch, const Context& context, bool training) {
  return start(frame_losses_kernel, launch.stream, launch.blocks, block_threads,
               max_warps_per_block * sizeof(Part), context, training);
}

}  // namespace nep::cuda
