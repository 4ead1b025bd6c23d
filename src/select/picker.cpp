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

  // Of each atom.
  Eigen::VectorXf grades_of(const FloatsRef& atoms) const {
    Eigen::VectorXf grades = Eigen::VectorXf::Constant(atoms.cols(), INFINITY);
    in_column_blocks(set_.rank() > 0 ? atoms.cols() : 0,
                     [&](Eigen::Index first, Eigen::Index count) {
                       const Floats coefficients = coefficients_of(atoms.middleCols(first, count));
                       for (Eigen::Index atom = 0; atom < count; ++atom) {
                         grades[first + atom] = worst_of(coefficients.col(atom)).grade;
                       }
                     });
    return grades;
  }

  // A swap touches every atom that takes part. So the worst few go first, which brings most others
  // of a large frame inside, and only the rest of those go on.
  void take_in(Floats atoms, Eigen::VectorXf grades) {
    constexpr Eigen::Index few = 1024;
    while (set_.rank() > 0) {
      const std::vector<int> outside = largest(grades, (grades.array() > swap_threshold).count());
      if (outside.empty()) {
        return;
      }
      atoms = columns_of(atoms, outside);
      const Eigen::Index taken = std::min(few, atoms.cols());
      swap_in(coefficients_of(atoms.leftCols(taken)));
      atoms = atoms.rightCols(atoms.cols() - taken).eval();
      grades = grades_of(atoms);
    }
  }

 private:
  Floats coefficients_of(const FloatsRef& atoms) const {
    return product(grader_.products(), to_coefficients_, grader_.kept_features(set_, atoms));
  }

  struct Worst {
    float grade = 0;
    Eigen::Index atom = 0, slot = 0;
  };
  Worst worst_of(const FloatsRef& coefficients) const {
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

  void swap_in(Floats coefficients) {
    for (Worst worst;
         (worst = worst_of(coefficients)).grade > swap_threshold && std::isfinite(worst.grade);) {
      const Eigen::VectorXf entering = coefficients.col(worst.atom);
      swap_into_basis(entering, worst.slot, coefficients);
      swap_into_basis(entering, worst.slot, to_coefficients_);
      is_imagined_[worst.slot] = 0;
    }
  }

  const Grader& grader_;
  const ActiveAtoms& set_;
  Floats to_coefficients_;      // from the kept features
  Eigen::ArrayXf is_imagined_;  // 1 or 0, for each active atom
};

}  // namespace

std::vector<Pick> pick_frames(const Model& model, const std::vector<Grader>& graders,
                              const ActiveSet& set, const std::vector<Candidate>& candidates,
                              double least_grade, std::size_t count) {
  NEP_ASSERT(graders.size() == set.by_type.size());
  std::vector<GrowingSet> growing;
  for (std::size_t t = 0; t < graders.size(); ++t) {
    growing.emplace_back(graders[t], set.by_type[t]);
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
  const int width = model.network.shape.descriptors;
  std::vector<Pick> picks;
  while (!queue.empty() && picks.size() < count) {
    Pick next = queue.top();
    queue.pop();
    const bool is_last = queue.empty() || picks.size() + 1 == count;
    if (is_last && picks.empty()) {  // its grade stands, and no other frame waits for the set
      return {next};
    }
    const std::span frame(&candidates[next.candidate].frame, 1);
    std::vector<AtomsOfType> by_type;
    sort_by_type(model.architecture, frame, predictor.predict(frame, true), 0, by_type);
    std::vector<Eigen::VectorXf> grades(growing.size());
    next.grade = 0;
    for (std::size_t t = 0; t < growing.size(); ++t) {
      if (!by_type[t].origins.empty()) {
        grades[t] = growing[t].grades_of(by_type[t].matrix(width));
        next.grade = std::max<double>(next.grade, grades[t].maxCoeff());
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
    for (std::size_t t = 0; t < growing.size() && !is_last; ++t) {
      growing[t].take_in(by_type[t].matrix(width), std::move(grades[t]));
    }
  }
  return picks;
}

}  // namespace nep
