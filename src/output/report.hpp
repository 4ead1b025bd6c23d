#pragma once

#include "src/analysis/assessment.hpp"
#include "src/analysis/audit.hpp"
#include "src/config/setting_list.hpp"
#include "src/physics/stability.hpp"
#include "src/physics/verdict.hpp"
#include "src/train/train_state.hpp"

namespace nep {

struct JudgedSet {
  std::string name;  // as in "Test set"
  Assessment assessment;
  std::vector<FrameErrors> worst;
  Findings findings;
};

// What report.html shows. Parts that are empty are left out.
struct Report {
  std::string title, status;
  bool is_live = false;  // so the page reloads itself
  std::vector<EpochRecord> epochs;
  bool has_test = false;
  std::optional<double> stage2_epoch;
  std::vector<JudgedSet> sets;
  std::optional<Verdict> verdict;
  Stability stability;
  Audit audit;
  SettingList settings;
};

// One page that needs nothing else. Its size does not grow with the frames or the epochs.
std::string format_report(const Report& report);

}  // namespace nep
