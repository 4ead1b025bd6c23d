// GPUMD's model file. docs/files.md gives the formats.
#pragma once

#include <string>

#include "src/model/model.hpp"

namespace nep {

// Reads plain potentials of every age: NEP2, nep3, nep4, nep5 and format 1.
Model read_nep_txt(const std::string& path);

// The text of a nep4 file. Offsets that differ between the types travel in one more neuron.
std::string format_nep_txt(const Model& model);

// The same model in format 1, with the offsets in `energy_reference`. GPUMD reads it unless
// Architecture::format1_objection() says otherwise.
std::string format_nep_format1(const Model& model);

}  // namespace nep
