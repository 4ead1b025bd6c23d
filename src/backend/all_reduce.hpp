#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace nep {

// How a Gradient sums over the ranks. This class is the case of one rank, where there is nothing to
// do; src/parallel/ has MPI's for the CPU and NCCL's for GPUs.
class AllReduce {
 public:
  AllReduce() = default;
  AllReduce(const AllReduce&) = delete;
  AllReduce& operator=(const AllReduce&) = delete;
  virtual ~AllReduce() = default;

  virtual int rank() const { return 0; }
  virtual int ranks() const { return 1; }

  // In the host's memory.
  virtual void sum(std::span<double> /*values*/) {}
  virtual void any(std::span<std::uint8_t> /*flags*/) {}

  // In the GPU's memory, queued on a CUDA stream.
  virtual void enqueue_sum(std::span<unsigned long long> /*values*/, void* /*stream*/) {}
  // These two take an equal share for each rank. The first leaves the sums only in this rank's
  // share, and the second copies that share to all ranks.
  virtual void enqueue_sum_of_share(std::span<unsigned long long> /*values*/, void* /*stream*/) {}
  virtual void enqueue_gather(std::span<std::uint8_t> /*bytes*/, void* /*stream*/) {}
  // Runs work that queues such sums or waits for them, under the time-out for lost ranks.
  virtual void watch(const std::function<void()>& work) { work(); }
  // Throws if the network has failed. Call it while waiting for the stream.
  virtual void poll() {}
};

}  // namespace nep
