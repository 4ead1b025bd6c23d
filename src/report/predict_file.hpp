#pragma once

#include <filesystem>

#include "src/data/file_shard.hpp"
#include "src/engine/device.hpp"
#include "src/report/errors.hpp"
#include "src/report/prediction_rows.hpp"

namespace nep {

struct PredictionJob {
  std::string xyz;
  XyzOptions options;
  std::filesystem::path folder;
  std::string name;  // as in energy_NAME.out
  DescriptorRows descriptors = DescriptorRows::none;
  Notes notes = Notes::log;

  std::vector<std::filesystem::path> outputs() const;
};

// Streams a file through the model into the .out files, in bounded memory. Collective.
Errors predict_file(const World& world, const Device& device, const Model& model,
                    const PredictionJob& job);

}  // namespace nep
