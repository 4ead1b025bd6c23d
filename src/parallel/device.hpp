#pragma once

#include <memory>
#include <optional>

#include "src/backend/all_reduce.hpp"
#include "src/backend/backends.hpp"
#include "src/backend/cuda/cuda_backend.hpp"
#include "src/parallel/world.hpp"

namespace nep {

enum class DeviceChoice { automatic, cpu, cuda };

struct DeviceOptions {
  DeviceChoice choice = DeviceChoice::automatic;
  std::optional<int> threads;
};

// What this rank computes on. All ranks have the same kind.
class Device {
 public:
  // Collective. Sets the number of OpenMP threads, and logs each rank's device.
  Device(const World& world, const DeviceOptions& options);

  bool is_gpu() const { return is_gpu_; }
  Processor processor() const { return is_gpu_ ? Processor::gpu : Processor::cpu; }
  const std::string& description() const { return description_; }
  // Bytes that this rank can count on, at the start.
  double host_memory() const { return host_memory_; }
  double gpu_memory() const { return gpu_memory_; }

  // Collective.
  std::unique_ptr<AllReduce> make_all_reduce(Processor processor) const;

 private:
  void claim_gpu(const std::vector<cuda::GpuId>& visible);

  const World& world_;
  bool is_gpu_ = false;
  std::string description_;
  double host_memory_;
  double gpu_memory_ = 0;
};

}  // namespace nep
