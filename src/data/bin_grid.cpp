#include "src/data/bin_grid.hpp"

#include <algorithm>
#include <cmath>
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

// With fewer, a search would visit all of them.
constexpr int fewest_bins = 4;

// Wider bins only add far candidates.
void limit_bins(std::array<BinAxis, 3>& axes, double most) {
  while (double(axes[0].bins) * axes[1].bins * axes[2].bins > most) {
    int& bins = std::ranges::max_element(axes, {}, &BinAxis::bins)->bins;
    bins = bins > fewest_bins ? std::max(fewest_bins, bins * 3 / 4) : 1;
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
  for (int a = 0; a < 3; ++a) {
    const bool is_long = cell.reach[a] * fewest_bins < 1;
    const double share =
        is_long ? narrow_gaps({fractions.col(a).data(), std::size_t(count)}, cell.reach[a]) : 1;
    const Eigen::Vector3f edge = (cell.edges.col(a) * share).cast<float>();
    const double reach = cell.reach[a] / share * (1 + 1e-6);
    const int bins = int(1 / reach);
    grid.axes[a] = {.edge = {edge[0], edge[1], edge[2]},
                    .bins = bins >= fewest_bins ? bins : 1,
                    .images = int(2 * reach) + 1};
  }
  limit_bins(grid.axes, std::max(1.0, 2.0 * count / types));
  grid.first.resize(types * grid.axes[0].bins * grid.axes[1].bins * grid.axes[2].bins + 1);

  std::vector<BinnedAtom> unsorted(count);
  std::vector<int> bin_of(local_type.begin(), local_type.end());
  for (int atom = 0; atom < count; ++atom) {
    unsorted[atom].atom = atom;
    for (int a = 0; a < 3; ++a) {
      const auto fixed = std::uint32_t(std::llround(fractions(atom, a) * 0x1p32));  // 1 wraps to 0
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
