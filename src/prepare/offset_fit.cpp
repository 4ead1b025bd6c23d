#include "src/prepare/offset_fit.hpp"

#include <Eigen/Eigenvalues>

#include "src/analysis/histograms.hpp"
#include "src/base/elements.hpp"
#include "src/train/loss_terms.hpp"

namespace nep {
namespace {

// Sums over ranks round differently with each number of ranks; this hides that.
double coarsened(double energy) { return std::round(energy * 0x1p20) * 0x1p-20; }

}  // namespace

OffsetFit::OffsetFit(const World& world, const Architecture& architecture,
                     std::span<const Frame> frames, std::vector<double> trust)
    : world_(world),
      architecture_(architecture),
      frames_(frames),
      trust_(std::move(trust)),
      types_(architecture.types()) {
  for (int element = 0; element <= element_count; ++element) {
    type_of_element_.push_back(architecture.type_of(element));
  }
  Eigen::MatrixXd normal = Eigen::MatrixXd::Zero(types_, types_);
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const std::vector<double> x = fractions(frames[i]);
    for (int t = 0; t < types_; ++t) {
      for (int u = 0; x[t] > 0 && u < types_; ++u) {
        normal(u, t) += weight_of(i) * x[t] * x[u];
      }
    }
  }
  world.reduce(World::Reduce::sum, {normal.data(), std::size_t(normal.size())});

  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(normal);
  pseudo_inverse_.resize(normal.size());
  for (int i = 0; i < types_; ++i) {
    const double eigenvalue = solver.eigenvalues()[i];
    if (eigenvalue > 1e-12 * solver.eigenvalues()[types_ - 1]) {
      ++rank_;
      const double* const axis = &solver.eigenvectors()(0, i);
      for (std::size_t j = 0; j < pseudo_inverse_.size(); ++j) {
        pseudo_inverse_[j] += axis[j / types_] * axis[j % types_] / eigenvalue;
      }
    }
  }
}

// Replayed frames have the energy zero of another calculation.
double OffsetFit::weight_of(std::size_t frame) const {
  return frames_[frame].source == Source::replay
             ? 0
             : energy_weight_of(frames_[frame]) * (trust_.empty() ? 1 : trust_[frame]);
}

// eV an atom.
double OffsetFit::residual(std::size_t frame, double energy,
                           const std::vector<double>& offsets) const {
  const std::vector<double> x = fractions(frames_[frame]);
  double left = energy / frames_[frame].atoms();
  for (int t = 0; t < types_; ++t) {
    left -= x[t] * offsets[t];
  }
  return left;
}

std::vector<double> OffsetFit::fractions(const Frame& frame) const {
  std::vector<double> x(types_);
  for (const int element : frame.elements) {
    x[type_of_element_[element]] += 1;
  }
  for (double& count : x) {
    count /= frame.atoms();
  }
  return x;
}

std::vector<double> OffsetFit::solve(std::span<const double> energies, bool separately) const {
  std::array<double, 2> weighted{};  // energies, and weights
  for (std::size_t i = 0; i < frames_.size(); ++i) {
    weighted[0] += weight_of(i) * energies[i] / frames_[i].atoms();
    weighted[1] += weight_of(i);
  }
  world_.reduce(World::Reduce::sum, weighted);
  std::vector<double> offsets(types_, weighted[1] > 0 ? weighted[0] / weighted[1] : 0);

  // The second round removes the rounding errors of the first, which large energies leave.
  for (int round = 0; separately && tells_elements_apart() && round < 2; ++round) {
    std::vector<double> projected(types_);
    for (std::size_t i = 0; i < frames_.size(); ++i) {
      const std::vector<double> x = fractions(frames_[i]);
      const double left = residual(i, energies[i], offsets);
      for (int t = 0; t < types_; ++t) {
        projected[t] += weight_of(i) * x[t] * left;
      }
    }
    world_.reduce(World::Reduce::sum, projected);
    for (std::size_t j = 0; j < pseudo_inverse_.size(); ++j) {
      offsets[j / types_] += pseudo_inverse_[j] * projected[j % types_];
    }
  }
  for (double& offset : offsets) {
    offset = coarsened(offset);
  }
  return offsets;
}

std::vector<double> OffsetFit::solve_robustly(std::span<const double> energies,
                                              bool separately) const {
  constexpr int most_rounds = 12;
  constexpr double far = 10;            // times the residual that nine in ten frames stay under
  constexpr double least_reach = 0.05;  // eV an atom, which training mends at once
  std::vector<double> offsets = solve(energies, separately);
  for (int round = 0; round < most_rounds; ++round) {
    std::vector<double> trust(frames_.size());
    LogHistogram sizes;
    for (std::size_t i = 0; i < frames_.size(); ++i) {
      trust[i] = residual(i, energies[i], offsets);
      if (weight_of(i) > 0) {
        sizes.add(trust[i]);
      }
    }
    const double reach = std::max(least_reach, far * world_.sum_of(sizes).quantile(0.9));
    for (double& share : trust) {
      // Never quite 0, so that such a frame still sets the offset of an element that only it holds.
      share = std::clamp(reach * reach / (share * share), 1e-9, 1.0);
    }
    std::vector<double> refitted =
        OffsetFit(world_, architecture_, frames_, std::move(trust)).solve(energies, separately);
    const bool settled = std::ranges::equal(
        refitted, offsets, [&](double a, double b) { return std::abs(a - b) < reach / 100; });
    offsets = std::move(refitted);
    if (settled) {
      break;
    }
  }
  return offsets;
}

}  // namespace nep
