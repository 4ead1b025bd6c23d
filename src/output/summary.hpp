#pragma once

#include <map>
#include <optional>

#include "src/analysis/errors.hpp"
#include "src/config/setting_list.hpp"
#include "src/physics/verdict.hpp"

namespace nep {

struct Judgement {
  Verdict verdict;                       // on rank 0
  std::map<std::string, Errors> errors;  // by the name of the set
};

struct Summary {
  SettingList settings;
  std::vector<std::string> devices;  // by rank
  int epochs = 0;
  Judgement judgement;
  std::map<std::string, double> seconds;
  double atom_steps_per_second = 0;
  double evaluated_atoms = 0;
  double peak_memory_bytes = 0;  // of the largest rank
};

std::string format_summary_json(const Summary& summary);

}  // namespace nep
