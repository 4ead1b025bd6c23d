#include "src/select/picker.hpp"

#include <queue>
#include <unordered_set>

#include "src/backend/predictor.hpp"
#include "src/base/random.hpp"
#include "src/select/maxvol.hpp"

namespace nep {
namespace {

// One element's set, widened by its probes. Each probe starts as an imagined active atom of the
// largest residual in training, which the first real atom to lie along it replaces.
class GrowingSet {
 public:
  GrowingSet(const Grader& grader, const ActiveAtoms& set) : grader_(grader), set_(set) {
    const auto size = std::ssize(set.kept);
    const Eigen::Index probes = size - set.rank();
    to_coefficients_ = Floats::Zero(size, size);
    to_coefficients_.topLeftCorner(set.rank(), set.rank()) = set.inverse;
    to_coefficients_.bottomRows(probes) = set.to_residual.topRows(probes) / set.largest_residual;
    is_imagined_ = Eigen::ArrayXf::Zero(size);
    is_imagined_.tail(probes) = 1;
  }

  bool is_untrained() const { return set_.rank() == 0; }

  Floats coefficients_of(const AtomsOfType& atoms) const {
    return product(grader_.products(), to_coefficients_,
                   grader_.kept_features(set_, atoms.matrix(grader_.factors().inputs() - 1)));
  }

  struct Worst {
    float grade = 0;
    Eigen::Index atom = 0, slot = 0;
  };
  Worst worst_of(const Floats& coefficients) const {
    Worst worst;
    for (Eigen::Index atom = 0; atom < coefficients.cols(); ++atom) {
      const auto sizes = coefficients.col(atom).array().abs();
      const float gamma = sizes.maxCoeff();
      const float residual = (sizes * is_imagined_).matrix().norm();
      if (std::max(gamma, residual) > worst.grade) {
        worst = {std::max(gamma, residual), atom, 0};
        // The largest coefficient, if that is a real swap; else the probe that has the most.
        (gamma > swap_threshold ? sizes.eval() : (sizes * is_imagined_).eval())
            .maxCoeff(&worst.slot);
      }
    }
    return worst;
  }

  void take_in(Floats coefficients) {
    for (Worst worst;
         (worst = worst_of(coefficients)).grade > swap_threshold && std::isfinite(worst.grade);) {
      const Eigen::VectorXf entering = coefficients.col(worst.atom);
      swap_into_basis(entering, worst.slot, coefficients);
      swap_into_basis(entering, worst.slot, to_coefficients_);
      is_imagined_[worst.slot] = 0;
    }
  }

 private:
  const Grader& grader_;
  const ActiveAtoms& set_;
  Floats to_coefficients_;      // from the kept features
  Eigen::ArrayXf is_imagined_;  // 1 or 0, for each active atom
};

}  // namespace

std::vector<Pick> pick_frames(const Model& model, const std::vector<Grader>& graders,
                              const ActiveSet& set, const std::vector<Candidate>& candidates,
                              double least_grade, std::size_t count) {
  std::vector<GrowingSet> growing;
  for (std::size_t t = 0; t < graders.size(); ++t) {
    growing.emplace_back(graders[t], set.of_type[t]);
  }
  // Infinite grades tie, and are then taken from all over the pool.
  const auto key_of = [&](const Pick& pick) {
    return std::pair(pick.grade, mix_bits(candidates[pick.candidate].frame.number));
  };
  const auto is_later = [&](const Pick& a, const Pick& b) { return key_of(a) < key_of(b); };
  std::priority_queue<Pick, std::vector<Pick>, decltype(is_later)> queue(is_later);
  std::unordered_set<std::uint64_t> geometries;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    if (geometries.insert(candidates[i].frame.geometry_hash()).second) {
      queue.push({i, candidates[i].grade});
    }
  }

  // Grades mostly fall as the set grows. So a frame whose new grade still comes close to the old
  // grades of all others is among the best, and the rest need not be graded yet.
  constexpr double close = 0.8;
  Predictor predictor(Processor::cpu, model, {"the pool"});
  std::vector<Pick> picks;
  while (!queue.empty() && picks.size() < count) {
    Pick next{queue.top().candidate, 0};
    queue.pop();
    const std::span frame(&candidates[next.candidate].frame, 1);
    std::vector<AtomsOfType> of_type;
    sort_by_type(model.architecture, frame, predictor.predict(frame, true), 0, of_type);
    std::vector<Floats> coefficients(growing.size());
    for (std::size_t t = 0; t < growing.size(); ++t) {
      if (!of_type[t].origins.empty() && growing[t].is_untrained()) {
        next.grade = INFINITY;
      } else if (!of_type[t].origins.empty()) {
        coefficients[t] = growing[t].coefficients_of(of_type[t]);
        next.grade = std::max<double>(next.grade, growing[t].worst_of(coefficients[t]).grade);
      }
    }

    if (next.grade <= least_grade) {
      continue;
    }
    if (!queue.empty() && next.grade < close * queue.top().grade) {
      queue.push(next);
      continue;
    }
    picks.push_back(next);
    for (std::size_t t = 0; t < growing.size(); ++t) {
      growing[t].take_in(std::move(coefficients[t]));
    }
  }
  return picks;
}

}  // namespace nep
