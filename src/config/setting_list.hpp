// Settings as names and values, for the log, the report and messages.
#pragma once

#include "src/config/recipe.hpp"

namespace nep {

using SettingList = std::vector<std::pair<std::string, std::string>>;

SettingList list_settings(const Architecture& architecture);
SettingList list_settings(const RunSettings& settings);

// A line "  NAME: was A; now B" for each setting that differs, each after a line end.
std::string list_changes(const RunSettings& earlier, const RunSettings& now);

}  // namespace nep
