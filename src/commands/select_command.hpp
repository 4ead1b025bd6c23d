#pragma once

#include <filesystem>
#include <limits>

#include "src/data/xyz_options.hpp"
#include "src/parallel/device.hpp"

namespace nep {

// The command line of nep_select.
struct SelectOptions {
  std::string nep_txt, train_xyz, pool_xyz;
  std::filesystem::path folder = "selection";
  std::optional<std::size_t> count;
  std::optional<double> min_grade;
  double max_grade = std::numeric_limits<double>::infinity();
  bool keep_collapsed = false;
  std::optional<std::size_t> sample_atoms;
  std::optional<bool> write_asi;
  XyzOptions xyz;
  DeviceOptions device;
};

void run_selection(const World& world, const SelectOptions& options);

}  // namespace nep
