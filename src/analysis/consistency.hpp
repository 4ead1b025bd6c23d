#pragma once

#include "src/base/findings.hpp"
#include "src/data/frame.hpp"

namespace nep {

// Whether a file's energies and virials follow from its forces, in sign and in unit. A model cannot
// show that, since it learns what it is given. `all_series` is Peers::typical_series().
// `forces_pull` says that they oppose a repulsion throughout, which counts where the energies tell
// nothing.
Findings check_consistency(const std::vector<std::vector<Frame>>& all_series, bool forces_pull,
                           const std::string& file);

}  // namespace nep
