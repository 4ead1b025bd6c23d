#include "src/backend/backends.hpp"

#include <algorithm>
#include <cmath>

#include "src/backend/cpu/cpu_evaluator.hpp"
#include "src/backend/cuda/cuda_backend.hpp"

namespace nep {

std::unique_ptr<Evaluator> make_evaluator(Processor processor, const Architecture& architecture,
                                          Purpose purpose) {
  if (processor == Processor::gpu) {
    return cuda::make_evaluator(architecture, purpose);
  }
  return std::make_unique<cpu::CpuEvaluator>(architecture, purpose,
                                             *cpu::best_instruction_set().step);
}

void check_against_cpu(std::span<const double> gpu_values, std::span<const double> cpu_values,
                       const char* what) {
  double largest = 0;
  for (const double value : cpu_values) {
    largest = std::max(largest, std::abs(value));
  }
  for (std::size_t i = 0; i < cpu_values.size(); ++i) {
    if (std::isfinite(cpu_values[i]) &&
        !(std::abs(gpu_values[i] - cpu_values[i]) <= 1e-2 * largest + 1e-4)) {
      fail(
          "the GPU's {} disagrees with the CPU's: {:g} against {:g}. Its results cannot be "
          "trusted; --device cpu runs without it",
          what, gpu_values[i], cpu_values[i]);
    }
  }
}

}  // namespace nep
