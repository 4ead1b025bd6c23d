#pragma once

#include "src/backend/backends.hpp"
#include "src/backend/shortest_distances.hpp"
#include "src/data/xyz_options.hpp"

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

// Makes a reader refuse the elements that the model lacks.
XyzOptions options_for(const Model& model, const std::string& nep_txt, XyzOptions options);

// Whole predictions of one model, for frames that are used once.
class Predictor {
 public:
  // `files` names each Frame::source. Frames go to a GPU in runs that fit `gpu_memory` bytes.
  Predictor(Processor processor, const Model& model, std::vector<std::string> files,
            double gpu_memory = INFINITY);

  bool is_on_gpu() const { return is_on_gpu_; }
  // Of the frames so far, within the angular cutoff.
  const ShortestDistances& shortest_distances() const { return shortest_; }

  // How many atoms to pass at a time: few enough to stay in a core's cache, or enough to fill a
  // GPU.
  std::int64_t part_atoms() const { return part_atoms_; }

  // On a GPU, the first frames are also checked against the CPU.
  std::vector<Prediction> predict(std::span<const Frame> frames, bool descriptors);

 private:
  std::vector<Prediction> predict_in_memory(std::span<const Frame> frames, bool descriptors);
  PreparedFrame prepare(const Frame& frame) const;
  std::size_t frames_that_fit_the_gpu(std::span<const PreparedFrame> frames) const;
  void check_on_cpu(std::span<const Frame> frames, std::span<const Prediction> on_gpu);
  [[noreturn]] void refuse_size(const Frame& frame, const std::string& memory) const;

  bool is_on_gpu_;
  FramePreparer preparer_;
  ShortestDistances shortest_;
  std::unique_ptr<Evaluator> evaluator_;
  std::unique_ptr<Evaluator> checker_;
  std::int64_t part_atoms_;
  double memory_, gpu_memory_;  // bytes
  double radial_pairs_per_angular_;
  std::int64_t checked_atoms_ = 0;
};

}  // namespace nep
