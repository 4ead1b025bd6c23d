// What the rest of the program sees of CUDA. A build without CUDA links no_cuda.cpp in its place.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "src/backend/evaluator.hpp"

namespace nep::cuda {

// The same in every process, whichever GPUs it can see.
using GpuId = std::array<char, 16>;

struct Gpus {
  std::vector<GpuId> ids;  // by this process's index
  std::string why_none;
};

Gpus visible_gpus();

struct GpuInfo {
  std::string name;
  double free_bytes = 0;
};

// Makes this the process's GPU, and checks that it can run a kernel.
GpuInfo use_gpu(int index);

std::string library_versions();

std::unique_ptr<Evaluator> make_evaluator(const Architecture& architecture, Purpose purpose);

}  // namespace nep::cuda
