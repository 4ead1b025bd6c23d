#pragma once

#include "src/backend/evaluator.hpp"

namespace nep {

enum class Processor { cpu, gpu };

// The CPU's uses as many threads as OpenMP's present setting, and the GPU's the present GPU.
std::unique_ptr<Evaluator> make_evaluator(Processor processor, const Architecture& architecture,
                                          Purpose purpose);

// Throws unless the values agree to within rounding. `what` names them.
void check_against_cpu(std::span<const double> gpu_values, std::span<const double> cpu_values,
                       const char* what);

}  // namespace nep
