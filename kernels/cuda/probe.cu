#include "kernels/cuda/probe.hpp"

namespace nep::cuda {
namespace {

__global__ void probe_kernel() {}

}  // namespace

cudaError_t run_probe() {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(1);
  config.blockDim = dim3(32);
  const cudaError_t status = cudaLaunchKernelEx(&config, probe_kernel);
  return status == cudaSuccess ? cudaStreamSynchronize(config.stream) : status;
}

}  // namespace nep::cuda
