// What the programs' command lines and their main() have in common.
#pragma once

#include <CLI/CLI.hpp>

#include <functional>
#include <map>

#include "src/data/xyz_options.hpp"
#include "src/engine/device.hpp"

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

// Parses the arguments, starts MPI and the log, and turns errors into one message and a status.
// --help and --version are answered without MPI.
int run_program(CLI::App& app, int argc, char** argv, const std::function<int(const World&)>& body,
                const std::string& more_libraries = "");

}  // namespace nep
