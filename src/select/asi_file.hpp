#pragma once

#include <filesystem>

#include "src/select/active_set.hpp"

namespace nep {

// Writes the file of GPUMD's compute_extrapolation. Collective: the ranks share the elements.
void write_asi_file(const World& world, const std::filesystem::path& path, const Model& model,
                    const std::vector<Grader>& graders, const ActiveSet& set);

}  // namespace nep
