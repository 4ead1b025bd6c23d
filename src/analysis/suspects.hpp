#pragma once

#include "src/analysis/assessment.hpp"

namespace nep {

// Names the labels whose errors have the pattern of a mistake in the data, not of a poor model: the
// wrong sign, the wrong unit, or an energy from another calculation.
Findings find_suspect_labels(const Assessment& assessment, const std::string& file);

}  // namespace nep
