#pragma once

#include "kernels/cpu/kernels.hpp"
#include "src/backend/cpu/aligned_floats.hpp"
#include "src/backend/evaluator.hpp"

namespace nep::cpu {

// Owns what a FrameView points to.
struct PackedFrame {
  std::vector<int> types;
  std::vector<AtomGroup> groups;
  std::vector<RadialBlock> radial;
  std::vector<AngularBlock> angular;
  std::vector<NeighbourBlock> neighbours;
  std::vector<int> first_block, first_segment;
  std::vector<Segment> segments;
  AlignedFloats radial_slopes, radial_moments, angular_moments;
  FrameLabel label{};
  std::vector<ForceLabel> force_labels;
  int most_blocks_of_an_atom = 0;

  int atoms() const { return int(force_labels.size()); }
  std::size_t slots() const { return force_labels.size() * types.size(); }
  // Roughly in proportion to a step's time.
  std::int64_t cost() const {
    return std::int64_t(8 * (force_labels.size() + segments.size()) + 10 * angular.size() +
                        radial.size());
  }
  FrameView view();
};

class FramePacker {
 public:
  FramePacker(const Architecture& architecture, Purpose purpose, const Kernels& kernels);

  PackedFrame pack(const PreparedFrame& frame) const;
  std::size_t bytes_of(const PreparedFrame& frame) const;

 private:
  struct Layout;

  Layout lay_out(const PreparedFrame& frame) const;
  // These return the inverse cutoff of each lane.
  std::vector<float> pack_radial(const PreparedFrame& frame, const Layout& layout,
                                 PackedFrame& packed) const;
  std::vector<float> pack_angular(const PreparedFrame& frame, const Layout& layout,
                                  PackedFrame& packed) const;
  std::vector<float> pack_neighbours(const PreparedFrame& frame, const Layout& layout,
                                     PackedFrame& packed) const;

  Shape shape_;
  std::vector<PairCutoffs> inverse_cutoffs_;
  Purpose purpose_;
  const Kernels& kernels_;
};

}  // namespace nep::cpu
