// A block takes a frame: it sums the atoms' parts, and finds the loss and its derivatives.
#include "kernels/cuda/warp.cuh"

namespace nep::cuda {
namespace {

__device__ Vec3<float> take_force(unsigned long long* fixed) {
  const Vec3<float> force{float(from_fixed(fixed[0], force_scale)),
                          float(from_fixed(fixed[1], force_scale)),
                          float(from_fixed(fixed[2], force_scale))};
  fixed[0] = fixed[1] = fixed[2] = 0;
  return force;
}

__device__ void frame_loss_of(const Context& context, int entry) {
  const Work& work = *context.work;
  const LossSettings& settings = present_batch(work).loss;
  const DeviceFrame& frame = work.frames[work.entries[entry].frame];
  const AtomRow row(context.model.shape);
  LossSums sums{};
  FrameTotals totals{};
  for (int atom = int(threadIdx.x); atom < frame.atoms; atom += int(blockDim.x)) {
    const std::size_t i = std::size_t(work.entries[entry].first_atom) + atom;
    const Vec3<float> force = work.forces[i] = take_force(work.fixed_forces + 4 * i);
    work.dL_dF[i] = force_loss(force, frame.force_labels[atom], settings, sums);
    const float* const of_atom = work.rows + i * row.size + row.totals;
    totals.energy += of_atom[0];
    static_for<0, virial_size>([&](int c) { totals.virial[c] += of_atom[1 + c]; });
  }
  sums.squares[target::force] = block_sum(sums.squares[target::force]);
  sums.loss[target::force] = block_sum(sums.loss[target::force]);
  totals.energy = block_sum(totals.energy);
  static_for<0, virial_size>([&](int c) { totals.virial[c] = block_sum(totals.virial[c]); });
  if (threadIdx.x == 0) {
    work.slopes[entry] =
        frame_loss(totals.energy, totals.virial, frame.atoms, frame.label, settings, sums);
    work.sums[entry] = sums;
    work.totals[entry] = totals;
  }
}

__global__ void frame_losses_kernel(const __grid_constant__ Context context, bool training) {
  const Work& work = *context.work;
  const Shape& shape = context.model.shape;
  const Batch& batch = present_batch(work);
  for (int entry = batch.first_entry + int(blockIdx.x); entry < batch.first_entry + batch.entries;
       entry += int(gridDim.x)) {
    frame_loss_of(context, entry);
    const DeviceFrame& frame = work.frames[work.entries[entry].frame];
    for (int i = int(threadIdx.x); training && i < frame.types * frame.types;
         i += int(blockDim.x)) {
      const int pair = frame.type[i / frame.types] * shape.types + frame.type[i % frame.types];
      atomicAdd(context.fixed_sums + shape.parameters() + pair, 1ULL);
    }
  }
}

}  // namespace

cudaError_t frame_losses(const Launch& launch, const Context& context, bool training) {
  return start(frame_losses_kernel, launch.stream, launch.blocks, 4 * warp_size,
               max_warps_per_block * sizeof(double), context, training);
}

}  // namespace nep::cuda
