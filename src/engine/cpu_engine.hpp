#pragma once

#include <memory>

#include "kernels/cpu/kernels.hpp"
#include "src/comm/world.hpp"
#include "src/engine/engine.hpp"

namespace nep::cpu {

// The kernels that this processor can run, fastest first.
std::vector<const Kernels*> usable_kernels();

// It uses as many threads as OpenMP's present setting.
std::unique_ptr<Engine> make_engine(const World& world, const Architecture& architecture,
                                    Purpose purpose, const Kernels& kernels);

}  // namespace nep::cpu
