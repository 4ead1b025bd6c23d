#include "src/data/bin_grid.hpp"

#include <algorithm>
#include <numeric>

#include "src/data/reduced_cell.hpp"

namespace nep {
namespace {

Vec3<double> vec3_of(const Eigen::Vector3d& v) { return {v[0], v[1], v[2]}; }

// The frame's lattice, with an edge across the others in place of each open one.
FrameHeader closed_lattice(const Frame& frame, double cutoff) {
  FrameHeader closed = frame;
  Eigen::Matrix3d across = Eigen::Matrix3d::Identity();  // projects onto what is not yet spanned
  const auto span = [&](const Eigen::Vector3d& edge) {
    Eigen::Vector3d unit = (across * edge).normalized();
    across -= unit * unit.transpose();
    return unit;
  };
  for (int axis = 0; axis < 3; ++axis) {
    if (frame.periodic[axis]) {
      span(Eigen::Vector3d(frame.cell[axis].data()));
    }
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (!frame.periodic[axis]) {
      Eigen::Index freest = 0;
      across.diagonal().maxCoeff(&freest);
      const Eigen::Vector3d unit = span(Eigen::Vector3d::Unit(freest));
      const auto height = [&](const Vector& at) { return unit.dot(Eigen::Vector3d(at.data())); };
      const auto [low, high] = std::ranges::minmax(frame.positions, {}, height);
      Eigen::Vector3d::Map(closed.cell[axis].data()) =
          unit * (height(high) - height(low) + 1.1 * cutoff);
    }
  }
  closed.periodic.fill(true);
  return closed;
}

std::array<BinAxis, 3> lay_out_bins(const ReducedCell& cell, int atoms) {
  constexpr double bins_per_cutoff = 2;
  constexpr int fewest_shared_bins = 8;  // more than one search spans, so that none is seen twice
  std::array<BinAxis, 3> axes{};
  for (int a = 0; a < 3; ++a) {
    const int bins = int(std::clamp(bins_per_cutoff / cell.reach[a], 1.0, 1e9));
    axes[a] = {vec3_of(cell.edges.col(a)), vec3_of(cell.to_fractions.row(a) * bins),
               cell.reach[a] * bins + 1e-6, bins, bins};
  }
  while (double(axes[0].stored_bins) * axes[1].stored_bins * axes[2].stored_bins > 2.0 * atoms) {
    int& most = std::ranges::max_element(axes, {}, &BinAxis::stored_bins)->stored_bins;
    if (most <= fewest_shared_bins) {
      break;
    }
    most = std::max(fewest_shared_bins, most / 2);
  }
  return axes;
}

}  // namespace

BinGrid make_bin_grid(const Frame& frame, std::span<const int> input_index,
                      std::span<const std::uint8_t> local_type, double cutoff, const Place& place) {
  const int count = frame.atoms();
  const ReducedCell cell(closed_lattice(frame, cutoff), count, cutoff, place);
  BinGrid grid{
      lay_out_bins(cell, count), {}, std::vector<BinnedAtom>(count), std::vector<int>(count)};
  const auto& axes = grid.axes;
  grid.first.resize(axes[0].stored_bins * axes[1].stored_bins * axes[2].stored_bins + 1);

  std::vector<Vector> wrapped(count);
  std::vector<int> bin_of(count);
  for (int atom = 0; atom < count; ++atom) {
    const Eigen::Array3d fraction = cell.wrap(wrapped[atom] = frame.positions[input_index[atom]]);
    for (int a = 0; a < 3; ++a) {
      const int bin = std::min(int(fraction[a] * axes[a].bins), axes[a].bins - 1);
      bin_of[atom] = axes[a].index_with(bin_of[atom], bin);
    }
    ++grid.first[bin_of[atom]];
  }
  std::partial_sum(grid.first.begin(), grid.first.end(), grid.first.begin());
  for (int atom = count - 1; atom >= 0; --atom) {
    const auto& [x, y, z] = wrapped[atom];
    grid.atoms[grid.place[atom] = --grid.first[bin_of[atom]]] = {{x, y, z}, atom, local_type[atom]};
  }
  return grid;
}

}  // namespace nep
