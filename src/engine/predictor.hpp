#pragma once

#include "src/data/xyz_options.hpp"
#include "src/engine/device.hpp"
#include "src/engine/shortest_distances.hpp"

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

// Collective.
Model read_model(const World& world, const std::string& nep_txt);
// Makes a reader refuse the elements that the model lacks.
XyzOptions options_for(const Model& model, const std::string& nep_txt, XyzOptions options);

// Whole predictions of one model, for frames that are used once.
class Predictor {
 public:
  enum class On { device, cpu };
  // `files` names each Frame::source.
  Predictor(const Device& device, const Model& model, std::vector<std::string> files,
            On where = On::device);

  bool is_on_gpu() const { return is_on_gpu_; }
  // Of the frames so far, within the angular cutoff.
  const ShortestDistances& shortest_distances() const { return shortest_; }

  // How many atoms to pass at a time: few enough to stay in a core's cache, or enough to fill a
  // GPU.
  std::int64_t part_atoms() const { return part_atoms_; }

  // On a GPU, the first call also checks the result against the CPU.
  std::vector<Prediction> predict(std::span<const Frame> frames, bool descriptors);

 private:
  bool is_on_gpu_;
  FramePreparer preparer_;
  ShortestDistances shortest_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Engine> checker_;
  std::int64_t part_atoms_;
};

// Throws unless the values agree to within rounding. `what` names them.
void check_against_cpu(std::span<const double> of_gpu, std::span<const double> of_cpu,
                       const char* what);

}  // namespace nep
