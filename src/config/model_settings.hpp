// The model that nep.in asks for.
#pragma once

#include "src/config/nep_in.hpp"

namespace nep {

// With the types of the `type` line. `neurons` is that of nep.txt, the offset neuron included.
Architecture requested_architecture(const NepIn& nep_in);

// Fails if nep.in gives a model keyword another value than the parent of a fine-tuning has.
void check_against_parent(const NepIn& nep_in, const Architecture& parent);

}  // namespace nep
