// A frame in the terms of one model, ready for any back end.
#pragma once

#include <algorithm>
#include <vector>

#include "kernels/math/loss.hpp"
#include "src/data/bin_grid.hpp"
#include "src/data/neighbours.hpp"
#include "src/model/model.hpp"

namespace nep {

// What a prepared frame holds besides its labels.
enum class Geometry {
  none,   // so ZBL is not taken off the labels
  pairs,  // all of them
  bins,   // in which the back end finds the pairs; `pairs` holds only the angular ones
};

struct PreparedFrame {
  Place place;  // for messages; it points into the preparer
  // Atoms are sorted by type, and everything here but `fixed` is in that order.
  std::vector<int> input_index;
  std::vector<int> types;                // that occur, ascending
  std::vector<std::uint8_t> local_type;  // of each atom, as an index into `types`
  std::vector<Pair> pairs;               // within their radial cutoff; the angular ones first
  std::size_t angular_pairs = 0;
  BinGrid bins;
  FrameLabel label{};
  std::vector<ForceLabel> force_labels;
  Prediction fixed;  // the offsets and ZBL, which hold no parameter; no forces without ZBL

  int atoms() const { return int(local_type.size()); }
  int type_of(int atom) const { return types[local_type[atom]]; }
  // Numbers an atom's neighbours of the type that `other` has.
  int slot(int atom, int other) const { return atom * int(types.size()) + local_type[other]; }
  int slots() const { return atoms() * int(types.size()); }

  // Calls visit(first, count, type) for runs of at most `longest` atoms of one type.
  template <class Visit>
  void for_each_run(int longest, Visit visit) const {
    for (int first = 0, count = 0; first < atoms(); first += count) {
      const auto end = std::ranges::upper_bound(local_type, local_type[first]);
      count = std::min(longest, int(end - local_type.begin()) - first);
      visit(first, count, type_of(first));
    }
  }

  // The full prediction in input order, from the network's part in sorted order.
  Prediction complete(const Prediction& network_part) const;
};

struct PairCutoffs {
  float radial, angular;
};

// [t * types + u]
std::vector<PairCutoffs> cutoff_table(const Architecture& architecture);

struct ForceWeighting {
  std::vector<double> by_type;  // multiplies the errors; empty for all 1
  double delta = 0;             // if positive, squared errors are scaled by delta / (delta + |F|)
};

// For training frames, with Geometry::pairs: a model that was trained past them is of no use in MD.
inline constexpr PairLimits md_pair_limits{
    .neighbours = md_limit::radial_neighbours,
    .why_neighbours = " within the radial cutoff, which is all that GPUMD runs. Lower the cutoff"};

class FramePreparer {
 public:
  // `files` names each Frame::source.
  FramePreparer(const Architecture& architecture, std::vector<double> offsets,
                std::vector<std::string> files, ForceWeighting weighting = {});

  PreparedFrame operator()(const Frame& frame, Geometry geometry,
                           const PairLimits& limits = {}) const;
  const std::string& file_of(const Frame& frame) const { return files_.at(int(frame.source)); }

 private:
  void sort_atoms(const Frame& frame, PreparedFrame& prepared) const;
  void add_geometry(const Frame& frame, Geometry geometry, const PairLimits& limits,
                    PreparedFrame& prepared) const;
  void add_fixed_terms(PreparedFrame& prepared) const;
  void set_labels(const Frame& frame, PreparedFrame& prepared) const;

  int types_;
  std::vector<int> type_of_element_;
  std::vector<PairCutoffs> cutoffs_;
  std::vector<ZblPair> zbl_;  // like cutoffs_, or empty
  std::vector<double> offsets_;
  std::vector<std::string> files_;
  ForceWeighting weighting_;
};

}  // namespace nep
