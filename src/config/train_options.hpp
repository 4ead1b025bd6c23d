#pragma once

#include "src/config/request.hpp"
#include "src/data/xyz_options.hpp"
#include "src/parallel/device.hpp"
#include "src/parallel/run_clock.hpp"

namespace nep {

// The command line of nep_train. Empty names stand for options that were not given.
struct TrainOptions {
  std::string nep_in, train_xyz = "train.xyz", test_xyz, probe_xyz;
  std::filesystem::path folder = "output";
  std::optional<Dialect> dialect;
  XyzOptions xyz;
  DeviceOptions device;
  std::optional<double> memory_bytes;
  std::optional<std::uint64_t> seed;
  std::optional<double> valid_ratio;
  bool average = false;

  std::string finetune, replay;
  bool freeze_descriptor = false;

  bool fresh = false;
  std::string resume;
  ClockOptions clock;
  bool check_only = false;
};

}  // namespace nep
