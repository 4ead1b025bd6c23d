// What each program's main() is made of. Only the parsers include CLI11, which is slow to compile.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "src/parallel/world.hpp"

namespace nep {

struct Parsed {
  std::string program;
  std::optional<int> answered;  // the exit status of --help or --version, which need no MPI
  std::string usage_error;
};

Parsed parse_arguments(int argc, char** argv, struct TrainOptions& options);
Parsed parse_arguments(int argc, char** argv, struct PredictOptions& options);
Parsed parse_arguments(int argc, char** argv, struct ExploreOptions& options);
// `more_libraries` is for --version.
Parsed parse_arguments(int argc, char** argv, struct SelectOptions& options,
                       const std::string& more_libraries);

// Starts MPI and the log, and turns errors into one message and a status.
int run_program(const Parsed& parsed, const std::function<int(const World&)>& body);

}  // namespace nep
