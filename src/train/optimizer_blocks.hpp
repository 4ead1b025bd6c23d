#pragma once

#include "kernels/math/update.hpp"
#include "src/config/recipe.hpp"

namespace nep {

struct OptimizerLayout {
  std::vector<ParameterBlock> blocks;  // in the order of their scopes
  std::int64_t state_size = 0;
};

// Cuts the parameters into the matrices that the optimizer treats one by one.
OptimizerLayout lay_out_optimizer(const Shape& shape, const Recipe& recipe, bool separate_offsets);

}  // namespace nep
