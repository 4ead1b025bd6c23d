#pragma once

#include <vector>

#include "kernels/cpu/near_points.hpp"
#include "kernels/cpu/neurons.hpp"

namespace nep::cpu {

struct Kernels;

struct InstructionSet {
  const char* name;
  const Kernels* step;
  FindNear* find_near;
  RunNeurons* run_neurons;
};

// Those that this processor can run, fastest first.
const std::vector<InstructionSet>& usable_instruction_sets();
inline const InstructionSet& best_instruction_set() { return usable_instruction_sets()[0]; }

}  // namespace nep::cpu
