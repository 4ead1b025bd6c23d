// What the rest of the program sees of CUDA. A build without CUDA links no_cuda.cpp in its place.
#pragma once

#include <memory>
#include <string>

#include "src/backend/evaluator.hpp"

namespace nep::cuda {

struct Gpus {
  int count = 0;
  std::string why_none;
};

Gpus visible_gpus();

struct GpuInfo {
  std::string name;
  std::string uuid;
  double free_bytes = 0;
};

// Makes this the process's GPU.
GpuInfo use_gpu(int index);

std::string library_versions();

std::unique_ptr<Evaluator> make_evaluator(const Architecture& architecture, Purpose purpose);

}  // namespace nep::cuda
