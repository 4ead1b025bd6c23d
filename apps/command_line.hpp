// What the programs' command lines have in common.
#pragma once

#include <CLI/CLI.hpp>

#include <map>

#include "apps/program.hpp"
#include "src/data/xyz_options.hpp"
#include "src/parallel/device.hpp"

namespace nep {

// An option whose value is one of a few words.
template <class Target, class Value>
CLI::Option* add_choice(CLI::App& app, const std::string& name, Target& target,
                        const std::map<std::string, Value>& choices, const std::string& help) {
  return app
      .add_option_function<std::string>(
          name, [&target, choices](const std::string& word) { target = choices.at(word); }, help)
      ->transform(CLI::IsMember(choices, CLI::ignore_case));
}

void add_device_options(CLI::App& app, DeviceOptions& options);
void add_xyz_options(CLI::App& app, XyzOptions& options);

Parsed parse(CLI::App& app, int argc, char** argv, const std::string& more_libraries = "");

}  // namespace nep
