#include "src/physics/primitive_cell.hpp"

#include <Eigen/Core>

#include <optional>

#include "src/data/reduced_cell.hpp"
#include "src/physics/geometry.hpp"

namespace nep {
namespace {

// The frame with `copies` times fewer atoms, if moving by 1/copies of a lattice vector leaves it as
// it is. `shift` is that move, in fractions of the cell's edges, and is 1/copies along `axis`.
std::optional<Frame> folded(const Frame& frame, const ReducedCell& cell,
                            const Eigen::Vector3d& shift, int copies, int axis, double tolerance) {
  Frame result = frame;
  result.elements.clear();
  result.positions.clear();
  std::vector<bool> is_taken(frame.atoms());
  for (int i = 0; i < frame.atoms(); ++i) {
    if (is_taken[i]) {
      continue;
    }
    const Eigen::Vector3d position(frame.positions[i].data());
    Eigen::Vector3d mean = position;
    for (int copy = 1; copy < copies; ++copy) {
      int j = i + 1;
      for (; j < frame.atoms(); ++j) {
        const Eigen::Array3d apart =
            cell.to_fractions * (Eigen::Vector3d(frame.positions[j].data()) - position) -
            copy * shift;
        const Eigen::Vector3d miss = cell.edges * (apart - apart.round()).matrix();
        if (!is_taken[j] && frame.elements[j] == frame.elements[i] && miss.norm() < tolerance) {
          mean += miss / copies;
          break;
        }
      }
      if (j == frame.atoms()) {
        return std::nullopt;
      }
      is_taken[j] = true;
    }
    result.elements.push_back(frame.elements[i]);
    result.positions.push_back({mean[0], mean[1], mean[2]});
  }
  for (int edge = 0; edge < 3; ++edge) {
    Eigen::Map<Eigen::Vector3d>(result.cell[edge].data()) =
        cell.edges * (edge == axis ? shift : Eigen::Vector3d::Unit(edge));
  }
  return result;
}

// Any such move takes the first atom to another one.
std::optional<Frame> folded_once(const Frame& frame, double tolerance) {
  const ReducedCell cell(frame, frame.atoms(), 0, frame.header_place("a crystal"));
  for (int copies = 2; copies <= frame.atoms(); ++copies) {
    for (int j = 1; j < frame.atoms() && frame.atoms() % copies == 0; ++j) {
      const Eigen::Array3d apart = cell.to_fractions * (Eigen::Vector3d(frame.positions[j].data()) -
                                                        Eigen::Vector3d(frame.positions[0].data()));
      Eigen::Array3d parts = (copies * apart).round();
      if ((cell.edges * (apart - parts / copies).matrix()).norm() >= tolerance) {
        continue;
      }
      parts -= copies * (parts / copies).floor();
      if (int axis = 0; (parts - 1).abs().minCoeff(&axis) == 0) {
        if (auto smaller = folded(frame, cell, parts / copies, copies, axis, tolerance)) {
          return smaller;
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace

Frame primitive_cell(const Frame& frame, double tolerance) {
  Frame result = supercell(frame, 1);
  while (std::optional<Frame> smaller = folded_once(result, tolerance)) {
    result = std::move(*smaller);
  }
  return result;
}

}  // namespace nep
