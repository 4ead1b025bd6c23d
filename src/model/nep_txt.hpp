// GPUMD's model file. docs/files.md gives the format.
#pragma once

#include <string>

#include "src/model/model.hpp"

namespace nep {

// Reads nep3, nep4 and nep5 potentials.
Model read_nep_txt(const std::string& path);

// The text of a nep4 file. Offsets that differ between the types travel in one more neuron.
std::string format_nep_txt(const Model& model);

}  // namespace nep
