#pragma once

#include <filesystem>

#include "src/data/xyz_options.hpp"
#include "src/output/prediction_rows.hpp"
#include "src/parallel/device.hpp"

namespace nep {

// The command line of nep_predict.
struct PredictOptions {
  std::string nep_txt = "nep.txt", xyz_file = "train.xyz";
  std::filesystem::path folder = "prediction";
  RowOptions rows;
  bool verdict = false;
  std::string probe_xyz{};  // implies a verdict
  XyzOptions xyz;
  DeviceOptions device;
};

void run_prediction(const World& world, const PredictOptions& options);

}  // namespace nep
