#include "src/backend/cuda/cuda_backend.hpp"
#include "src/parallel/nccl_all_reduce.hpp"

namespace nep {

std::unique_ptr<AllReduce> make_nccl_all_reduce(const World& /*world*/) {
  throw Error("this build has no NCCL");
}

std::string gpu_library_versions() { return cuda::library_versions(); }

}  // namespace nep
