#pragma once

#include "src/engine/device.hpp"

namespace nep {

// Calls visit(first, count) for consecutive parts of `count` frames. A part ends once it has
// `part_atoms` atoms. `atoms_of(i)` gives a frame's size.
template <class AtomsOf, class Visit>
void for_each_part(std::size_t count, std::int64_t part_atoms, AtomsOf atoms_of, Visit visit) {
  for (std::size_t first = 0, end = 0; first < count; first = end) {
    for (std::int64_t atoms = 0; end < count && atoms < part_atoms; ++end) {
      atoms += atoms_of(end);
    }
    visit(first, end - first);
  }
}

// Whole predictions of one model, for frames that are used once.
class Predictor {
 public:
  // `files` names each Frame::source.
  Predictor(const Device& device, const Model& model, std::vector<std::string> files);

  // How many atoms to pass at a time: few enough to stay in a core's cache, or enough to fill a
  // GPU.
  std::int64_t part_atoms() const { return part_atoms_; }

  // On a GPU, the first call also checks the result against the CPU.
  std::vector<Prediction> predict(std::span<const Frame> frames, bool descriptors);

 private:
  FramePreparer preparer_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Engine> checker_;
  std::int64_t part_atoms_;
};

// Throws unless the values agree to within rounding. `what` names them.
void check_against_cpu(std::span<const double> of_gpu, std::span<const double> of_cpu,
                       const char* what);

}  // namespace nep
