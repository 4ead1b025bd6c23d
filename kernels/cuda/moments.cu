#include "kernels/cuda/moments.cuh"

namespace nep::cuda {
namespace {

template <int L>
__global__ void __launch_bounds__(block_threads, 1)
    moments_kernel(const __grid_constant__ Context context) {
  const Shape& shape = context.model.shape;
  for_each_atom_to_build(context, [&](const Atom& atom) {
    for_each_slot(atom, [&](const Slot& slot, std::size_t index, int u) {
      const SlotSum<L, NoTangent> sum(context, atom, slot, u, {});
      sum.radial(atom.built.radial_moments + index * shape.radial.basis);
      sum.angular(warp_memory(PairStage::size(shape)), moments_of(atom, slot, shape));
    });
  });
}

}  // namespace

cudaError_t build_moments(const Launch& launch, const Context& context) {
  cudaError_t status = cudaErrorInvalidValue;
  with_constant<1, max_l>(context.model.shape.l_max, [&](auto l) {
    status = start_warps(moments_kernel<decltype(l)::value>, launch,
                         PairStage::size(context.model.shape), context);
  });
  return status;
}

}  // namespace nep::cuda
