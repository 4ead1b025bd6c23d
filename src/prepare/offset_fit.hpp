#pragma once

#include <span>

#include "src/data/frame.hpp"
#include "src/model/architecture.hpp"
#include "src/parallel/world.hpp"

namespace nep {

// Least squares for one energy for each element, over the frames of all ranks. Many sets have few
// compositions, which leaves the fit singular; it then takes the smallest solution.
class OffsetFit {
 public:
  // `trust`, if given, multiplies each frame's weight.
  OffsetFit(const World& world, const Architecture& architecture, std::span<const Frame> frames,
            std::vector<double> trust = {});

  // Whether the frames hold more than one composition.
  bool tells_elements_apart() const { return rank_ > 1; }

  // `energies` holds what the offsets should add to each frame. Elements start from their mean, so
  // the offsets are equal where the data cannot tell the elements apart.
  std::vector<double> solve(std::span<const double> energies, bool separately) const;

  // The same, but frames that lie far from the fit count ever less.
  std::vector<double> solve_robustly(std::span<const double> energies, bool separately) const;

 private:
  double weight_of(std::size_t frame) const;
  double residual(std::size_t frame, double energy, const std::vector<double>& offsets) const;
  std::vector<double> fractions(const Frame& frame) const;

  const World& world_;
  const Architecture& architecture_;
  std::span<const Frame> frames_;
  std::vector<double> trust_;
  int types_;
  std::vector<int> type_of_element_;
  std::vector<double> pseudo_inverse_;  // of the normal matrix
  int rank_ = 0;
};

}  // namespace nep
