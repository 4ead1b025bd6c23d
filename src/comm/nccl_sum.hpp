#pragma once

#include <cuda_runtime.h>

#include "src/comm/world.hpp"

struct ncclComm;

namespace nep {

// Sums integers on the ranks' GPUs with NCCL. Integer sums are exact, whatever the topology.
class NcclSum {
 public:
  // Collective, on the present GPU. NCCL's id travels over MPI.
  explicit NcclSum(const World& world);
  NcclSum(const NcclSum&) = delete;
  NcclSum& operator=(const NcclSum&) = delete;
  // Destroy any graph that holds a sum first: NCCL waits for those.
  ~NcclSum();

  void enqueue(unsigned long long* values, std::size_t count, cudaStream_t stream) const;
  // Throws if the network has failed. Call it while waiting for the stream.
  void poll() const;

  static std::string library_version();

 private:
  const World& world_;
  ncclComm* communicator_ = nullptr;
};

}  // namespace nep
