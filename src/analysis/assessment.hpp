#pragma once

#include <map>
#include <optional>

#include "src/analysis/culprits.hpp"
#include "src/analysis/errors.hpp"
#include "src/analysis/histograms.hpp"
#include "src/model/model.hpp"

namespace nep {

// A config_type in a form that can travel between ranks. A longer one is cut.
using GroupName = std::array<char, 96>;

struct FrameErrors {
  static constexpr int kinds = 3;  // energy, force and virial

  FrameId id;
  int atoms;
  std::array<ErrorSum, kinds> of;
  ErrorSum shear;  // the virial's xy, yz and zx, which no offset of the pressure changes
  GroupName config_type;
  double score;  // what it is ranked by

  bool operator<(const FrameErrors& other) const {
    return score != other.score ? score > other.score : id.number < other.id.number;
  }
};

// The point of a frame that lies farthest from a parity plot's diagonal.
struct Outlier {
  double label = 0, predicted = 0;
  std::int64_t frame = 0;

  double error() const { return std::abs(predicted - label); }
  bool operator<(const Outlier& other) const {
    return error() != other.error() ? error() > other.error() : frame < other.frame;
  }
};

// Of the frames whose labels run parallel to the model's: how many times as large they are. Frames
// vote, since one extreme frame can outweigh all others in a sum.
struct FactorVotes {
  double frames = 0;  // that could vote
  LogHistogram same_sign, opposite_sign;

  // NaN for a frame whose labels do not run parallel.
  void add(double factor);
  // The factor that most frames agree on, with its sign.
  std::optional<double> winner() const;
};

// How a model does on a set of any size, in bounded memory.
class Assessment {
 public:
  static constexpr std::size_t most_worst_frames = 1000;
  static constexpr std::size_t most_groups = 300;
  static constexpr std::size_t most_outliers = 4;

  explicit Assessment(const Model& model);

  void add(const Frame& frame, const Prediction& prediction);
  // Collective; after the last add(). Every rank then has the whole set's figures.
  void join(const World& world);

  // Here the model's offsets are off the energies, or they would hide the errors in a plot.
  const Errors& errors() const { return errors_; }
  const DensityGrid& parity(int kind) const { return parity_[kind]; }
  std::vector<Outlier> outliers(int kind) const { return outliers_[kind].sorted(); }
  const LogHistogram& error_sizes(int kind) const { return sums_.error_sizes[kind]; }
  const LogHistogram& frame_rmses(int kind) const { return sums_.frame_rmses[kind]; }
  const FactorVotes& votes(int kind) const { return sums_.votes[kind]; }  // of forces or virials
  const ErrorSum& forces_of(int element) const { return sums_.forces_by_element[element]; }
  // The first config_types in alphabetical order, and the sum of any others.
  const std::map<std::string, Errors>& groups() const { return groups_; }
  const Errors& other_groups() const { return sums_.other_groups; }

  // The frames with the largest error of one kind, in any order.
  const std::vector<FrameErrors>& worst_frames(int kind) const {
    return worst_[kind].in_any_order();
  }
  // Worst first, by the largest of the three errors, each over the set's RMSE.
  std::vector<FrameErrors> worst_frames() const;

 private:
  struct Sums {
    std::array<LogHistogram, target::count> error_sizes;
    std::array<LogHistogram, FrameErrors::kinds> frame_rmses;
    std::array<ErrorSum, element_count + 1> forces_by_element;
    std::array<FactorVotes, FrameErrors::kinds> votes;
    Errors other_groups;
  };

  void vote(const FrameErrors& frame);
  void add_to_group(const std::string& name, const Errors& errors);

  ByElement offsets_;
  Errors errors_;
  Sums sums_;
  std::array<DensityGrid, target::count> parity_;
  std::vector<BestFew<Outlier>> outliers_{target::count, BestFew<Outlier>(most_outliers)};
  std::map<std::string, Errors> groups_;
  std::vector<BestFew<FrameErrors>> worst_{FrameErrors::kinds,
                                           BestFew<FrameErrors>(most_worst_frames)};
};

}  // namespace nep
