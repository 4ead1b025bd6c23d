// The last kernels of a step: from the summed gradient to new parameters.
#pragma once

#include "kernels/cuda/kernels.hpp"

namespace nep::cuda {

inline constexpr int norm_parts = 128;

// What the kernels of an update hand to each other.
struct UpdateHandover {
  double gradient_squares[norm_parts];
  UpdateSettings settings;
  float clip;
};

struct OptimizerView {
  const ParameterBlock* blocks;
  int blocks_of_scope[scope_count];
  float* parameters;
  float* gradient;
  float* state;
  std::uint8_t* touched;  // [t][u]
  UpdateHandover* handover;
  float* scratch;  // for each CUDA block
  int scratch_floats;
  int launch_blocks;   // as many as `scratch` has room for
  int launch_threads;  // at most 512
};

// Works on the present batch, and moves on to the next.
cudaError_t update(const Launch& launch, const Context& context, const OptimizerView& optimizer);

}  // namespace nep::cuda
