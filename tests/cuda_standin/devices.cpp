// The GPUs that the environment describes.
#include <cuda_runtime.h>

#include <array>
#include <cstdlib>
#include <string>

namespace {

thread_local int present_device = 0;

std::string setting(const char* name, const std::string& usual) {
  const char* const text = std::getenv(name);
  return text != nullptr ? text : usual;
}

// A digit for each.
const std::string& visible_gpus() {
  static const std::string digits = setting(
      "NEP_STANDIN_VISIBLE", std::string("01234567", std::stoi(setting("NEP_STANDIN_GPUS", "2"))));
  return digits;
}

bool exists(int device) { return device >= 0 && device < int(visible_gpus().size()); }

}  // namespace

bool standin::has_fault(const char* name) { return setting("NEP_STANDIN_FAULT", "") == name; }

int standin::present_gpu() { return visible_gpus().at(present_device) - '0'; }

std::size_t standin::gpu_bytes() {
  return std::stoull(setting("NEP_STANDIN_MEMORY", std::to_string(std::size_t(4) << 30U)));
}

const char* cudaGetErrorString(cudaError_t status) {
  constexpr std::array names{"no error",
                             "invalid argument",
                             "invalid configuration argument",
                             "invalid device ordinal",
                             "no CUDA-capable device is detected",
                             "device not ready",
                             "operation not permitted when stream is capturing",
                             "out of memory",
                             "invalid resource handle",
                             "no kernel image is available for execution on the device",
                             "an illegal memory access was encountered"};
  return names.at(status);
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = 1000;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = int(visible_gpus().size());
  return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaSetDevice(int device) {
  if (!exists(device)) {
    return cudaErrorInvalidDevice;
  }
  present_device = device;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = present_device;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  if (!exists(device)) {
    return cudaErrorInvalidDevice;
  }
  const char digit = visible_gpus()[device];
  *properties = {.name = {}, .uuid = {{digit}}, .major = 7, .minor = 5};
  (std::string("stand-in ") + digit + ", not a GPU")
      .copy(properties->name, sizeof properties->name);
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  if (!exists(device)) {
    return cudaErrorInvalidDevice;
  }
  *value = attribute == cudaDevAttrMultiProcessorCount ? 1 + visible_gpus()[device] - '0'
                                                       : standin::max_shared_bytes;
  return cudaSuccess;
}
