#pragma once

#include "kernels/cuda/update.hpp"
#include "src/backend/cuda/cuda_evaluator.hpp"

namespace nep::cuda {

// Owns what OptimizerView points to: the optimizer's state, and its blocks cut up for the kernels.
class DeviceUpdate {
 public:
  DeviceUpdate(CudaEvaluator& evaluator, const std::vector<ParameterBlock>& blocks,
               const std::vector<float>& state);

  // From the summed gradient of the present batch to new parameters.
  void enqueue();
  // A step is complete only after this, which must precede the next enqueue(). It touches nothing
  // that the gradient needs, so the two may run side by side.
  void enqueue_refresh(cudaStream_t stream);
  // Waits for the kernels, and returns the first floats of the state.
  std::vector<float> state(std::size_t count) const {
    return state_.download(count, queue_.stream());
  }

 private:
  KernelQueue& queue_;
  OptimizerView view_{};
  RefreshLaunch refresh_{};
  DeviceArray<PlacedBlock> blocks_;
  DeviceArray<ParameterPiece> pieces_;
  DeviceArray<MatrixPart> matrix_pieces_, slices_;
  DeviceArray<float> state_, workspace_;
  DeviceArray<std::uint8_t> touched_, awaits_refresh_;
  DeviceArray<BlockStep> steps_;
  DeviceArray<UpdateHandover> handover_;
};

}  // namespace nep::cuda
