#include "src/train/offset_fit.hpp"

#include <Eigen/Eigenvalues>

#include "src/base/elements.hpp"

namespace nep {
namespace {

// Replayed frames have the energy zero of another calculation.
double weight_of(const Frame& frame) {
  return frame.source == Source::replay ? 0 : frame.weight * frame.weight * frame.energy_weight;
}

// Sums over ranks round differently with each number of ranks; this hides that.
double coarsened(double energy) { return std::round(energy * 0x1p20) * 0x1p-20; }

}  // namespace

OffsetFit::OffsetFit(const World& world, const Architecture& architecture,
                     std::span<const Frame> frames)
    : world_(world), frames_(frames), types_(architecture.types()) {
  for (int element = 0; element <= element_count; ++element) {
    type_of_element_.push_back(architecture.type_of(element));
  }
  Eigen::MatrixXd normal = Eigen::MatrixXd::Zero(types_, types_);
  for (const Frame& frame : frames) {
    const std::vector<double> x = fractions(frame);
    for (int t = 0; t < types_; ++t) {
      for (int u = 0; x[t] > 0 && u < types_; ++u) {
        normal(u, t) += weight_of(frame) * x[t] * x[u];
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
    weighted[0] += weight_of(frames_[i]) * energies[i] / frames_[i].atoms();
    weighted[1] += weight_of(frames_[i]);
  }
  world_.reduce(World::Reduce::sum, weighted);
  std::vector<double> offsets(types_, weighted[1] > 0 ? weighted[0] / weighted[1] : 0);

  // The second round removes the rounding errors of the first, which large energies leave.
  for (int round = 0; separately && tells_elements_apart() && round < 2; ++round) {
    std::vector<double> projected(types_);
    for (std::size_t i = 0; i < frames_.size(); ++i) {
      const std::vector<double> x = fractions(frames_[i]);
      double residual = energies[i] / frames_[i].atoms();
      for (int t = 0; t < types_; ++t) {
        residual -= x[t] * offsets[t];
      }
      for (int t = 0; t < types_; ++t) {
        projected[t] += weight_of(frames_[i]) * x[t] * residual;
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

}  // namespace nep
