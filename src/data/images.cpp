#include "src/data/images.hpp"

#include <Eigen/LU>

#include <numeric>

#include "src/data/reduced_cell.hpp"

namespace nep {

using Eigen::Array3d;
using Eigen::Vector3d;

Points atoms_and_images(const Frame& frame, double cutoff, const Place& place) {
  const int atoms = frame.atoms();
  Points points{frame.positions, std::vector<int>(atoms)};
  std::iota(points.atom.begin(), points.atom.end(), 0);
  if (frame.periodic == std::array<bool, 3>{}) {
    return points;
  }

  const ReducedCell cell(frame, atoms, cutoff, place);
  std::vector<Array3d> fractions(atoms);
  Array3d low = Array3d::Ones();
  Array3d high = Array3d::Zero();
  for (int i = 0; i < atoms; ++i) {
    fractions[i] = cell.wrap(points.position[i]);
    low = low.min(fractions[i]);
    high = high.max(fractions[i]);
  }

  const auto expected = std::size_t(0.6 * atoms * (1 + (1 + 2 * cell.reach).prod()));
  points.position.reserve(expected);
  points.atom.reserve(expected);
  for (int i = 0; i < atoms; ++i) {
    const Eigen::Array3i first = (low - cell.reach - fractions[i]).cast<int>();  // towards zero
    const Eigen::Array3i last = (high + cell.reach - fractions[i]).cast<int>();
    const Vector3d origin(points.position[i].data());
    for (int a = 0; a <= last[0]; ++a) {
      for (int b = a > 0 ? first[1] : 0; b <= last[1]; ++b) {
        for (int c = a > 0 || b > 0 ? first[2] : 1; c <= last[2]; ++c) {
          const Vector3d image = origin + cell.edges * Vector3d(a, b, c);
          points.position.push_back({image[0], image[1], image[2]});
          points.atom.push_back(i);
        }
      }
    }
  }
  return points;
}

bool open_edges_are_clear(const Frame& frame, double cutoff) {
  const Eigen::Matrix3d to_fractions = Eigen::Matrix3d(frame.cell[0].data()).inverse();
  Array3d low = Array3d::Constant(INFINITY);
  Array3d high = -low;
  for (const Vector& position : frame.positions) {
    const Array3d fraction = to_fractions * Vector3d(position.data());
    low = low.min(fraction);
    high = high.max(fraction);
  }
  const Array3d filled = high - low + to_fractions.rowwise().norm().array() * cutoff;
  return (filled < 1 || Eigen::Array<bool, 3, 1>(frame.periodic.data())).all();
}

}  // namespace nep
