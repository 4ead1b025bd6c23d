#pragma once

#include <filesystem>

#include "src/data/xyz_options.hpp"
#include "src/parallel/device.hpp"
#include "src/physics/dynamics.hpp"

namespace nep {

// The command line of nep_explore.
struct ExploreOptions {
  std::string nep_txt;  // empty for frames without MD
  std::string start_xyz;
  std::filesystem::path folder = "exploration";
  Conditions conditions{.kelvin = {300, 1000}, .steps = 5000};
  std::optional<int> every;
  Disorder disorder;
  std::optional<int> copies;  // of each start frame
  int least_atoms = 1;
  std::uint64_t seed = 1;
  XyzOptions xyz;
  DeviceOptions device;
};

void run_exploration(const World& world, const ExploreOptions& options);

}  // namespace nep
