#include <spdlog/fmt/fmt.h>

#include "src/backend/cuda/cuda_backend.hpp"
#include "src/backend/cuda/cuda_memory.hpp"

namespace nep::cuda {
namespace {

std::string version_text(int code) {
  return code == 0 ? "none" : fmt::format("{}.{}", code / 1000, code % 1000 / 10);
}

}  // namespace

Gpus visible_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) {
    return {count, ""};
  }
  int driver = 0;
  cudaDriverGetVersion(&driver);
  return {0, driver == 0 ? "there is no NVIDIA driver" : cudaGetErrorString(status)};
}

GpuInfo use_gpu(int index) {
  cudaDeviceProp properties{};
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  try {
    check(cudaSetDevice(index), "cudaSetDevice");
    check(cudaGetDeviceProperties(&properties, index), "cudaGetDeviceProperties");
    check(cudaMemGetInfo(&free_bytes, &total_bytes), "cudaMemGetInfo");
  } catch (const std::runtime_error& error) {
    fail("GPU {} does not work. {}", index, error.what());
  }
  return {properties.name, std::string(properties.uuid.bytes, sizeof properties.uuid.bytes),
          double(free_bytes)};
}

std::string library_versions() {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  return fmt::format("CUDA {}, driver for CUDA {}", version_text(CUDART_VERSION),
                     version_text(driver));
}

}  // namespace nep::cuda
