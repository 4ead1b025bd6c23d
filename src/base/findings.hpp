// What the checks of the data and of a model tell the user.
#pragma once

#include <vector>

#include "src/base/log.hpp"

namespace nep {

struct Finding {
  log::Level level;  // a warning if something is probably wrong
  std::string text;
};
using Findings = std::vector<Finding>;

inline void log_findings(const Findings& findings) {
  for (const Finding& finding : findings) {
    log::write(finding.level, (finding.level == log::Level::info ? "  " : "") + finding.text);
  }
}

}  // namespace nep
