#include "src/data/reduced_cell.hpp"

#include <Eigen/LU>

#include <algorithm>
#include <cmath>

#include "src/data/neighbours.hpp"

namespace nep {
namespace {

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

}  // namespace

ReducedCell::ReducedCell(const FrameHeader& frame, int atoms, double cutoff, const Place& place)
    : edges(Matrix3d::Zero()) {
  Vector3d open = Vector3d::Ones();
  for (int axis = 0; axis < 3; ++axis) {
    if (frame.periodic[axis]) {
      edges.col(axis) = Vector3d(frame.cell[axis].data());
      open[axis] = 0;
    }
  }
  while (shorten(edges, 0) || shorten(edges, 1) || shorten(edges, 2)) {
  }
  const Matrix3d metric = edges.transpose() * edges + Matrix3d(open.asDiagonal());
  to_fractions = metric.inverse() * edges.transpose();
  reach = to_fractions.rowwise().norm().array() * cutoff * (1 + 1e-9);

  if (!((2 * reach.ceil() + 1).prod() <= max_cell_images)) {
    place.fail("the cell is so thin that the cutoff reaches more than the limit of {} images",
               max_cell_images);
  }
  // In a cell that is thinner than the cutoff, the atoms cannot avoid each other's images.
  if (atoms * (2 * reach).max(1).prod() > 2.0 * max_neighbours * std::max(1, atoms / 100)) {
    place.fail("the cell is so small that its atoms have more than the limit of {} neighbours",
               max_neighbours);
  }
}

Eigen::Array3d ReducedCell::wrap(Vector& position) const {
  Eigen::Map<Vector3d> moved(position.data());
  const Eigen::Array3d fraction = to_fractions * moved;
  const Eigen::Array3d whole = fraction.floor();
  moved -= edges * whole.matrix();
  return fraction - whole;
}

}  // namespace nep
