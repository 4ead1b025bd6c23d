#pragma once

#include <cuda_runtime.h>

namespace nep::cuda {

// Runs an empty kernel on the present GPU, and waits for it. It fails if the build has no code for
// that GPU.
cudaError_t run_probe();

}  // namespace nep::cuda
