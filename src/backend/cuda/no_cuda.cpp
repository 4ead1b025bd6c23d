#include "src/backend/cuda/cuda_backend.hpp"

namespace nep::cuda {
namespace {

constexpr const char* absent = "this build has no CUDA back end";

}  // namespace

Gpus visible_gpus() { return {{}, absent}; }

GpuInfo use_gpu(int /*index*/) { throw Error(absent); }

std::string library_versions() { return "no CUDA"; }

std::unique_ptr<Evaluator> make_evaluator(const Architecture& /*architecture*/,
                                          Purpose /*purpose*/) {
  throw Error(absent);
}

}  // namespace nep::cuda
