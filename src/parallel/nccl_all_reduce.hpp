// A build without CUDA links no_nccl.cpp in place of nccl_all_reduce.cpp.
#pragma once

#include <memory>

#include "src/backend/all_reduce.hpp"
#include "src/parallel/world.hpp"

namespace nep {

// Sums integers on the ranks' GPUs, which is exact whatever the topology. Collective, on the
// present GPU. NCCL's id travels over MPI.
std::unique_ptr<AllReduce> make_nccl_all_reduce(const World& world);

// Of CUDA, its driver and NCCL.
std::string gpu_library_versions();

}  // namespace nep
