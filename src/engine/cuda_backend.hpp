// What the rest of the program sees of CUDA. A build without CUDA links no_cuda.cpp in its place.
#pragma once

#include <memory>
#include <string>

#include "src/comm/world.hpp"
#include "src/engine/engine.hpp"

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

// Collective when it is for training.
std::unique_ptr<Engine> make_engine(const World& world, const Architecture& architecture,
                                    Purpose purpose);

}  // namespace nep::cuda
