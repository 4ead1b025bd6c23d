#include <spdlog/fmt/fmt.h>

#include <bit>

#include "kernels/cuda/probe.hpp"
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
  cudaError_t status = cudaGetDeviceCount(&count);
  Gpus gpus;
  for (int index = 0; status == cudaSuccess && index < count; ++index) {
    cudaDeviceProp properties{};
    status = cudaGetDeviceProperties(&properties, index);
    gpus.ids.push_back(std::bit_cast<GpuId>(properties.uuid));
  }
  if (status == cudaSuccess && count > 0) {
    return gpus;
  }
  int driver = 0;
  cudaDriverGetVersion(&driver);
  return {{}, driver == 0 ? "there is no NVIDIA driver" : cudaGetErrorString(status)};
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
  if (const cudaError_t status = run_probe(); status != cudaSuccess) {
    fail(
        "GPU {0} ({1}, compute capability {2}.{3}) cannot run this build's kernels: {4}. The build "
        "has {5}. Build with -DCMAKE_CUDA_ARCHITECTURES={2}{3} and a CUDA that knows this GPU and "
        "is no newer than its driver; --device cpu runs without it",
        index, properties.name, properties.major, properties.minor, cudaGetErrorString(status),
        library_versions());
  }
  return {properties.name, double(free_bytes)};
}

std::string library_versions() {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  return fmt::format("CUDA {}, driver for CUDA {}", version_text(CUDART_VERSION),
                     version_text(driver));
}

}  // namespace nep::cuda
