#include "src/data/images.hpp"

#include <Eigen/Core>
#include <Eigen/LU>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace nep {
namespace {

using Eigen::Array3d;
using Eigen::Matrix3d;
using Eigen::Vector3d;

// Replaces an edge by a shorter one of the same lattice, if there is one.
bool shorten(Matrix3d& edges, int axis) {
  const Vector3d edge = edges.col(axis);
  const Vector3d a = edges.col((axis + 1) % 3);
  const Vector3d b = edges.col((axis + 2) % 3);
  if (edge.isZero(0)) {
    return false;
  }
  for (const Vector3d& step : {a, b, Vector3d(a + b), Vector3d(a - b)}) {
    const double times = step.isZero(0) ? 0 : edge.dot(step) / step.squaredNorm();
    if (std::abs(times) > 0.5001) {
      edges.col(axis) -= std::round(times) * step;
      return true;
    }
  }
  return false;
}

// The periodic edges as columns, made as short as possible: a skewed cell then needs no more
// images than a plain one. Open directions are zero.
Matrix3d reduced_edges(const Frame& frame, const std::array<bool, 3>& periodic) {
  Matrix3d edges = Matrix3d::Zero();
  for (int axis = 0; axis < 3; ++axis) {
    if (periodic[axis]) {
      edges.col(axis) = Vector3d(frame.cell[axis].data());
    }
  }
  while (shorten(edges, 0) || shorten(edges, 1) || shorten(edges, 2)) {
  }
  return edges;
}

// Turns a position into fractions of the edges; 0 along an open direction.
Matrix3d fraction_map(const Matrix3d& edges, const std::array<bool, 3>& periodic) {
  Matrix3d metric = edges.transpose() * edges;
  for (int axis = 0; axis < 3; ++axis) {
    metric(axis, axis) += periodic[axis] ? 0 : 1;
  }
  return metric.inverse() * edges.transpose();
}

}  // namespace

Points atoms_and_images(const Frame& frame, const std::array<bool, 3>& periodic, double cutoff,
                        const Place& place) {
  const int atoms = frame.atoms();
  const Matrix3d edges = reduced_edges(frame, periodic);
  const Matrix3d to_fractions = fraction_map(edges, periodic);
  const Array3d reach = to_fractions.rowwise().norm().array() * cutoff * (1 + 1e-9);
  if (!((2 * reach.ceil() + 1).prod() <= max_cell_images)) {
    place.fail("the cell is so thin that the cutoff reaches more than the limit of {} images",
               max_cell_images);
  }
  // In a cell that is thinner than the cutoff, the atoms cannot avoid each other's images.
  if (atoms * (2 * reach).max(1).prod() > 2.0 * max_neighbours * std::max(1, atoms / 100)) {
    place.fail("the cell is so small that its atoms have more than the limit of {} neighbours",
               max_neighbours);
  }

  Points points{frame.positions, std::vector<int>(atoms)};
  std::iota(points.atom.begin(), points.atom.end(), 0);
  std::vector<Array3d> fractions(atoms);
  Array3d low = Array3d::Ones();
  Array3d high = Array3d::Zero();
  for (int i = 0; i < atoms; ++i) {
    Eigen::Map<Vector3d> position(points.position[i].data());
    const Array3d fraction = to_fractions * position;
    const Array3d whole = fraction.floor();
    position -= edges * whole.matrix();
    fractions[i] = fraction - whole;
    low = low.min(fractions[i]);
    high = high.max(fractions[i]);
  }
  for (int i = 0; i < atoms; ++i) {
    const Eigen::Array3i first = (low - reach - fractions[i]).cast<int>();  // towards zero
    const Eigen::Array3i last = (high + reach - fractions[i]).cast<int>();
    const Vector3d origin(points.position[i].data());
    for (int a = 0; a <= last[0]; ++a) {
      for (int b = a > 0 ? first[1] : 0; b <= last[1]; ++b) {
        for (int c = a > 0 || b > 0 ? first[2] : 1; c <= last[2]; ++c) {
          const Vector3d image = origin + edges * Vector3d(a, b, c);
          points.position.push_back({image[0], image[1], image[2]});
          points.atom.push_back(i);
        }
      }
    }
  }
  return points;
}

}  // namespace nep
