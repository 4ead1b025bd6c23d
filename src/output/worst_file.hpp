#pragma once

#include "src/analysis/assessment.hpp"

namespace nep {

// worst_NAME.tsv; docs/files.md gives the columns.
std::string format_worst_file(const std::vector<FrameErrors>& frames);

}  // namespace nep
