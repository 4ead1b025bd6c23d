#include "src/analysis/pair_fit.hpp"

#include <Eigen/Cholesky>

#include "kernels/math/pair.hpp"
#include "src/data/neighbours.hpp"
#include "src/data/targets.hpp"

namespace nep {
namespace {

constexpr int knots = 16;  // for each pair of elements
constexpr int most_elements = 6;

// The slope of each pair's potential is linear between knots, which are evenly spaced from its
// shortest distance to the cutoff, where the slope is 0. The unknowns are the slopes at the knots.
class PairFit {
 public:
  PairFit(std::span<const Frame> frames, std::string_view file) : frames_(frames) {
    const ElementSet present = frames[0].element_set();
    int types = 0;
    double radius = 0;
    for (int element = 1; element <= element_count; ++element) {
      type_[element] = present[element] ? types++ : -1;
      radius = std::max(radius, present[element] ? covalent_radius(element) : 0);
    }
    cutoff_ = std::clamp(4 * radius, 3.0, 5.0);
    shortest_.assign(types * (types + 1) / 2, cutoff_);
    for (const Frame& frame : frames) {
      for (const Pair& pair : pairs_.emplace_back(find_pairs(frame, cutoff_, file))) {
        double& shortest = shortest_[kind_of(frame, pair)];
        shortest = std::min(shortest, length_of(pair));
      }
    }
  }

  // Returns whether the potential describes the forces.
  bool solve() {
    const Eigen::Index unknowns = std::ssize(shortest_) * knots;
    Eigen::MatrixXd normal = Eigen::MatrixXd::Zero(unknowns, unknowns);
    Eigen::VectorXd right = Eigen::VectorXd::Zero(unknowns);
    double squares = 0;
    Eigen::Index components = 0;
    for (std::size_t f = 0; f < frames_.size(); ++f) {
      const Eigen::MatrixXd derivatives = force_derivatives(f, unknowns);
      const Eigen::Map<const Eigen::VectorXd> forces(frames_[f].forces[0].data(),
                                                     derivatives.cols());
      normal.selfadjointView<Eigen::Lower>().rankUpdate(derivatives);
      right += derivatives * forces;
      squares += forces.squaredNorm();
      components += forces.size();
    }
    const Eigen::Index used = (normal.diagonal().array() > 0).count();
    normal.diagonal().array() += 1e-5 * normal.diagonal().mean() + 1e-12;
    slopes_ = normal.llt().solve(right);
    return components > 4 * used && slopes_.dot(right) > 0.7 * squares;
  }

  Prediction predict(std::size_t f) const {
    Prediction result;
    for (const Pair& pair : pairs_[f]) {
      const Interval at = interval_of(frames_[f], pair);
      const auto slope_at = [&](int knot) { return knot < knots ? slopes_[at.first + knot] : 0; };
      const double slope = (1 - at.share) * slope_at(at.knot) + at.share * slope_at(at.knot + 1);
      result.energy -= at.width * (1 - at.share) * (slope + slope_at(at.knot + 1)) / 2;
      for (int knot = at.knot + 1; knot < knots; ++knot) {
        result.energy -= at.width * (slope_at(knot) + slope_at(knot + 1)) / 2;
      }
      const Vec3<double> d{pair.d.x, pair.d.y, pair.d.z};
      add_virial(d, d * (slope / length_of(pair)), result.virial.data());
    }
    return result;
  }

 private:
  struct Interval {
    int first;     // unknown of this pair of elements
    int knot;      // that the distance follows
    double share;  // of the way to the next
    double width;
  };

  static double length_of(const Pair& pair) { return std::sqrt(dot(pair.d, pair.d)); }

  int kind_of(const Frame& frame, const Pair& pair) const {
    const auto [low, high] =
        std::minmax(type_[frame.elements[pair.i]], type_[frame.elements[pair.j]]);
    NEP_ASSERT(low >= 0);
    return high * (high + 1) / 2 + low;
  }

  Interval interval_of(const Frame& frame, const Pair& pair) const {
    const int kind = kind_of(frame, pair);
    const double width = std::max(1e-6, (cutoff_ - shortest_[kind]) / knots);
    const double place = (length_of(pair) - shortest_[kind]) / width;
    const int knot = std::clamp(int(place), 0, knots - 1);
    return {.first = kind * knots, .knot = knot, .share = place - knot, .width = width};
  }

  // A column for each component of the forces.
  Eigen::MatrixXd force_derivatives(std::size_t f, Eigen::Index unknowns) const {
    Eigen::MatrixXd result = Eigen::MatrixXd::Zero(unknowns, Eigen::Index(3) * frames_[f].atoms());
    for (const Pair& pair : pairs_[f]) {
      const Interval at = interval_of(frames_[f], pair);
      const Eigen::RowVector3d unit =
          Eigen::RowVector3d(pair.d.x, pair.d.y, pair.d.z) / length_of(pair);
      for (int knot = at.knot; knot < std::min(at.knot + 2, knots); ++knot) {
        const Eigen::RowVector3d pull = unit * (knot == at.knot ? 1 - at.share : at.share);
        result.block<1, 3>(at.first + knot, Eigen::Index(3) * pair.i) += pull;
        result.block<1, 3>(at.first + knot, Eigen::Index(3) * pair.j) -= pull;
      }
    }
    return result;
  }

  std::span<const Frame> frames_;
  std::array<int, element_count + 1> type_{};
  double cutoff_;
  std::vector<double> shortest_;  // by pair of elements
  std::vector<std::vector<Pair>> pairs_;
  Eigen::VectorXd slopes_;
};

}  // namespace

std::vector<Prediction> predict_from_forces(std::span<const Frame> frames, std::string_view file) {
  NEP_ASSERT(!frames.empty() && !frames[0].forces.empty());
  std::vector<Prediction> predictions;
  if (frames[0].element_set().count() > most_elements) {
    return predictions;
  }
  if (PairFit fit(frames, file); fit.solve()) {
    for (std::size_t f = 0; f < frames.size(); ++f) {
      predictions.push_back(fit.predict(f));
    }
  }
  return predictions;
}

}  // namespace nep
