#pragma once

#include <memory>

#include "kernels/cpu/dispatch.hpp"
#include "src/comm/world.hpp"
#include "src/engine/engine.hpp"

namespace nep::cpu {

// It uses as many threads as OpenMP's present setting.
std::unique_ptr<Engine> make_engine(const World& world, const Architecture& architecture,
                                    Purpose purpose, const Kernels& kernels);

}  // namespace nep::cpu
