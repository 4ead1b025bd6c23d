#include "src/data/bin_grid.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "src/data/reduced_cell.hpp"

namespace nep {
namespace {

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

// Narrows each gap between the atoms' fractions of an edge that is wider than `reach`; no pair
// crosses such a gap. Returns the share of the edge that is left. A molecule in a huge box then
// needs few bins, and keeps its precision in fixed point.
double narrow_gaps(std::span<double> fractions, double reach) {
  std::vector<double*> ascending;
  for (double& fraction : fractions) {
    ascending.push_back(&fraction);
  }
  std::ranges::sort(ascending, {}, [](const double* fraction) { return *fraction; });
  double length = 0;
  double previous = *ascending.back() - 1;
  for (double* const fraction : ascending) {
    length += std::min(*fraction - previous, 1.1 * reach);
    previous = std::exchange(*fraction, length);
  }
  for (double& fraction : fractions) {
    fraction /= length;
  }
  return length;
}

// `reach` is the cutoff in edges. If a search would visit all of these bins, there is only one.
void set_bins(BinAxis& axis, int bins, double reach) {
  const int side_bins = int(std::ceil(reach * bins));
  const bool spares_some = 2 * side_bins + 1 < bins;
  axis.bins = spares_some ? bins : 1;
  axis.side_bins = spares_some ? side_bins : 0;
}

// Bins are as wide as the cutoff. Along the last axis narrower ones cost a search nothing more.
// Where that makes more than `most`, they are widened, which only adds far candidates.
void lay_out_bins(std::array<BinAxis, 3>& axes, const Eigen::Array3d& reach, double most) {
  constexpr std::array bins_per_cutoff{1, 1, 4};
  for (int a = 0; a < 3; ++a) {
    set_bins(axes[a], int(bins_per_cutoff[a] / reach[a]), reach[a]);
  }
  while (double(axes[0].bins) * axes[1].bins * axes[2].bins > most) {
    const auto a = std::ranges::max_element(axes, {}, &BinAxis::bins) - axes.begin();
    set_bins(axes[a], axes[a].bins * 3 / 4, reach[a]);
  }
}

}  // namespace

BinGrid make_bin_grid(const Frame& frame, std::span<const int> input_index,
                      std::span<const std::uint8_t> local_type, double cutoff, const Place& place) {
  const int count = frame.atoms();
  const int types = local_type.back() + 1;
  const ReducedCell cell(closed_lattice(frame, cutoff), count, cutoff, place);
  Eigen::ArrayX3d fractions(count, 3);
  for (int atom = 0; atom < count; ++atom) {
    Vector position = frame.positions[input_index[atom]];
    fractions.row(atom) = cell.wrap(position);
  }

  BinGrid grid{{}, {}, std::vector<BinnedAtom>(count), std::vector<int>(count)};
  std::array order{0, 1, 2};  // of the cell's axes in the grid; the longest is last
  std::ranges::stable_sort(order, std::greater{}, [&](int axis) { return cell.reach[axis]; });
  Eigen::Array3d reach;
  for (int a = 0; a < 3; ++a) {
    const int axis = order[a];
    const bool may_have_gaps = cell.reach[axis] < 0.25;
    const double share =
        may_have_gaps
            ? narrow_gaps({fractions.col(axis).data(), std::size_t(count)}, cell.reach[axis])
            : 1;
    const Eigen::Vector3f edge = (cell.edges.col(axis) * share).cast<float>();
    reach[a] = cell.reach[axis] / share * (1 + 1e-6);
    grid.axes[a].edge = {edge[0], edge[1], edge[2]};
    grid.axes[a].images = int(2 * reach[a]) + 1;
  }
  lay_out_bins(grid.axes, reach, std::max(1.0, 2.0 * count / types));
  grid.first.resize(types * grid.axes[0].bins * grid.axes[1].bins * grid.axes[2].bins + 1);

  std::vector<BinnedAtom> unsorted(count);
  std::vector<int> bin_of(local_type.begin(), local_type.end());
  for (int atom = 0; atom < count; ++atom) {
    unsorted[atom].atom = atom;
    for (int a = 0; a < 3; ++a) {
      const auto fixed =
          std::uint32_t(std::llround(fractions(atom, order[a]) * 0x1p32));  // 1 wraps to 0
      unsorted[atom].fraction[a] = fixed;
      bin_of[atom] = bin_of[atom] * grid.axes[a].bins + grid.axes[a].bin_of(fixed);
    }
    ++grid.first[bin_of[atom]];
  }
  std::partial_sum(grid.first.begin(), grid.first.end(), grid.first.begin());
  for (int atom = count - 1; atom >= 0; --atom) {
    grid.atoms[grid.place[atom] = --grid.first[bin_of[atom]]] = unsorted[atom];
  }
  return grid;
}

}  // namespace nep
