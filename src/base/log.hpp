// The run's log. Only rank 0 starts it; on the other ranks these calls do nothing.
#pragma once

#include <spdlog/fmt/fmt.h>

#include <filesystem>
#include <string>

namespace nep::log {

void start();
// From now on lines also go to this file, after those that were logged so far.
void append_to(const std::filesystem::path& file);

enum class Level { info, warning, error };
void write(Level level, const std::string& line);

// A line that the next one overwrites. Only a terminal shows it.
void show_status(const std::string& line);

template <class... Args>
void info(fmt::format_string<Args...> text, Args&&... args) {
  write(Level::info, fmt::format(text, std::forward<Args>(args)...));
}

template <class... Args>
void warn(fmt::format_string<Args...> text, Args&&... args) {
  write(Level::warning, fmt::format(text, std::forward<Args>(args)...));
}

}  // namespace nep::log
