// A file's atoms as descriptors, by element, in batches that are large enough for matrix products.
#pragma once

#include <functional>

#include "src/parallel/device.hpp"
#include "src/parallel/file_shard.hpp"
#include "src/select/dense.hpp"

namespace nep {

struct AtomsOfType {
  struct Origin {
    int frame;  // in the batch
    int atom;
  };
  std::vector<Origin> origins;
  std::vector<float> descriptors;

  Eigen::Map<const Floats> matrix(int width) const {
    return {descriptors.data(), width, std::ssize(origins)};
  }
};

struct AtomBatch {
  std::vector<Frame> frames;
  std::vector<std::string> texts;  // on request
  std::vector<AtomsOfType> by_type;
};

// Sorts the atoms of predicted frames by type. Their frames are numbered from `first_frame`.
void sort_by_type(const Architecture& architecture, std::span<const Frame> frames,
                  std::span<const Prediction> predictions, int first_frame,
                  std::vector<AtomsOfType>& by_type);

struct FrameFile {
  std::string path;
  XyzOptions options;
};

// Collective. Each rank visits the batches of its own range of the file.
void for_each_batch(const World& world, const Device& device, const Model& model,
                    const FrameFile& file, bool texts, Notes notes,
                    const std::function<void(AtomBatch&)>& visit);

}  // namespace nep
