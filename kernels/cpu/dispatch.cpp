#include "kernels/cpu/dispatch.hpp"

#include "kernels/cpu/kernels.hpp"

namespace nep::cpu {

const std::vector<InstructionSet>& usable_instruction_sets() {
  static const std::vector<InstructionSet> sets = [] {
    std::vector<InstructionSet> usable;
#ifdef NEP_HAS_AVX_KERNELS
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
      if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq")) {
        usable.push_back({"AVX-512", &avx512::kernels, avx512::find_near, avx512::run_neurons});
      }
      usable.push_back({"AVX2", &avx2::kernels, avx2::find_near, avx2::run_neurons});
    }
#endif
#if defined(__x86_64__)
    const char* const name = "SSE2";
#elif defined(__aarch64__)
    const char* const name = "NEON";
#else
    const char* const name = "portable";
#endif
    usable.push_back({name, &baseline::kernels, baseline::find_near, baseline::run_neurons});
    return usable;
  }();
  return sets;
}

}  // namespace nep::cpu
