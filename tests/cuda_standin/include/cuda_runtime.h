// A stand-in for the CUDA runtime, so that the real kernels and their host code run without a GPU.
// It is for tests only: nothing timed on it says anything about a GPU.
//
// Threads are fibers, with real barriers and shuffles. Device memory starts as NaNs, and
// AddressSanitizer guards it against the host and against accesses out of bounds. Queued
// work runs as late as CUDA allows, and reads the host's memory only then. The limits are a
// Turing's.
//
// The environment describes the machine:
//   NEP_STANDIN_GPUS     how many GPUs the node has; 2 by default. No two have the same size.
//   NEP_STANDIN_VISIBLE  the digits of those that this process sees, as in 23; all by default
//   NEP_STANDIN_MEMORY   the bytes of each; 4 GiB by default
//   NEP_STANDIN_FAULT    no_code: no kernel can start
//                        capture: a launch fails while a graph is captured
//                        crash:   the first graph faults, and every later call fails
//                        wrong:   conversions to integers give wrong results
#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <tuple>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): CUDA's own names
#define __global__
#define __device__
#define __shared__
#define __grid_constant__
#define __launch_bounds__(...)
#define CUDART_VERSION 0

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorInvalidConfiguration,
  cudaErrorInvalidDevice,
  cudaErrorNoDevice,
  cudaErrorNotReady,
  cudaErrorStreamCaptureUnsupported,
  cudaErrorMemoryAllocation,
  cudaErrorInvalidResourceHandle,
  cudaErrorNoKernelImageForDevice,
  cudaErrorIllegalAddress,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum cudaDeviceAttr { cudaDevAttrMultiProcessorCount, cudaDevAttrMaxSharedMemoryPerBlockOptin };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
enum cudaStreamCaptureMode { cudaStreamCaptureModeThreadLocal };
inline constexpr unsigned cudaStreamNonBlocking = 1;
inline constexpr unsigned cudaEventDisableTiming = 2;

using cudaStream_t = struct StandInStream*;
using cudaEvent_t = struct StandInEvent*;
using cudaGraph_t = struct StandInGraph*;
using cudaGraphExec_t = struct StandInGraph*;

struct dim3 {
  unsigned x = 1;
  dim3() = default;
  explicit dim3(unsigned x) noexcept : x(x) {}
};

struct alignas(16) float4 {
  float x, y, z, w;
};
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  std::size_t dynamicSmemBytes;
  cudaStream_t stream;
};

struct cudaDeviceProp {
  char name[256];
  struct {
    char bytes[16];
  } uuid;
  int major, minor;
};

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

const char* cudaGetErrorString(cudaError_t status);
cudaError_t cudaDriverGetVersion(int* version);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total);

cudaError_t cudaMalloc(void** memory, std::size_t bytes);
cudaError_t cudaFree(void* memory);
cudaError_t cudaMallocHost(void** memory, std::size_t bytes);
cudaError_t cudaFreeHost(void* memory);
cudaError_t cudaMemsetAsync(void* memory, int value, std::size_t bytes, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from,
                              std::size_t from_pitch, std::size_t width, std::size_t height,
                              cudaMemcpyKind kind, cudaStream_t stream);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamQuery(cudaStream_t stream);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventQuery(cudaEvent_t event);
// Only to fork and join within a capture. A branch runs as late as it may.
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags);
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable);

namespace standin {

inline constexpr int max_shared_bytes = 64 * 1024;

bool has_fault(const char* name);
// Among the node's GPUs.
int present_gpu();
std::size_t gpu_bytes();

// Queues work that may touch device memory. It runs when the host waits for it.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);
bool is_device_memory(const void* start, std::size_t bytes);
cudaError_t allow_shared_bytes(const void* kernel, int bytes);
cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel,
                   std::function<void()> thread);
// Runs all threads of a grid, block by block.
void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread);
// Waits for the lanes in `mask`, and returns the bits that the lane `source` gave.
std::uint64_t shuffle(unsigned mask, std::uint64_t bits, unsigned source);

}  // namespace standin

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  static_assert(sizeof(std::tuple<Parameters...>) <= 4096,
                "a kernel's arguments are limited to 4 KiB");
  return standin::launch(*config, reinterpret_cast<const void*>(kernel),
                         [=] { kernel(arguments...); });
}

template <class... Parameters>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Parameters...), cudaFuncAttribute /*attribute*/,
                                 int value) {
  return standin::allow_shared_bytes(reinterpret_cast<const void*>(kernel), value);
}

void __syncthreads();
void __syncwarp(unsigned mask = ~0U);

template <class Number>
Number __shfl_sync(unsigned mask, Number value, int source, int width = 32) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = standin::shuffle(mask, bits, threadIdx.x % 32 / width * width + unsigned(source) % width);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <class Number>
Number __shfl_xor_sync(unsigned mask, Number value, int lane_mask) {
  return __shfl_sync(mask, value, int(threadIdx.x % 32) ^ lane_mask);
}

unsigned __ballot_sync(unsigned mask, int predicate);
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }

inline unsigned long long atomicAdd(unsigned long long* sum, unsigned long long value) {
  return (*sum += value) - value;
}
inline void atomicMax(int* most, int value) { *most = value > *most ? value : *most; }
inline long long __float2ll_rn(float value) {
  static const float factor = standin::has_fault("wrong") ? 1.1F : 1;
  return std::llrint(value * factor);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
