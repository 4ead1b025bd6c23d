#include "src/physics/geometry.hpp"

#include <Eigen/Core>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "src/data/neighbours.hpp"
#include "src/data/reduced_cell.hpp"

namespace nep {
namespace {

Eigen::Map<Eigen::Vector3d> mapped(Vector& vector) {
  return Eigen::Map<Eigen::Vector3d>(vector.data());
}

Deformation random_deformation(const Frame& frame, double bound, Random& random,
                               std::string_view file) {
  Eigen::Matrix3d strain;
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column <= row; ++column) {
      const double share = row == column ? 1 : 0.5;  // of an engineering shear
      strain(row, column) = strain(column, row) = share * random.uniform(-bound, bound);
    }
  }
  const ReducedCell cell(frame, frame.atoms(), 0, frame.header_place(file));
  const Eigen::Matrix3d onto_periodic = cell.edges * cell.to_fractions;
  const Eigen::Matrix3d m = Eigen::Matrix3d::Identity() + onto_periodic * strain * onto_periodic;
  return {{{m(0, 0), m(0, 1), m(0, 2)}, {m(1, 0), m(1, 1), m(1, 2)}, {m(2, 0), m(2, 1), m(2, 2)}}};
}

}  // namespace

bool is_extended(const Frame& frame) {
  constexpr double least_vacuum = 5;  // angstrom
  const ReducedCell cell(frame, frame.atoms(), 0, frame.header_place("a frame"));
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<double> fractions;
    fractions.reserve(frame.atoms() + 1);
    for (Vector position : frame.positions) {
      fractions.push_back(cell.wrap(position)[axis]);
    }
    std::ranges::sort(fractions);
    fractions.push_back(fractions[0] + 1);
    const double vacuum = least_vacuum * cell.to_fractions.row(axis).norm();  // 0 if open
    if (std::ranges::adjacent_find(fractions, [&](double a, double b) { return b - a > vacuum; }) ==
        fractions.end()) {
      return true;
    }
  }
  return false;
}

std::vector<ElementCount> formula_unit(const Frame& frame) {
  std::array<int, element_count + 1> counts{};
  int units = is_molecule(frame) ? 1 : 0;
  for (const int element : frame.elements) {
    ++counts[element];
  }
  std::vector<ElementCount> formula;
  for (const int element : frame.elements) {
    if (const int count = std::exchange(counts[element], 0); count > 0) {
      formula.push_back({element, count});
      units = std::gcd(units, count);
    }
  }
  for (ElementCount& part : formula) {
    part.count /= units;
  }
  return formula;
}

// Marsaglia's polar method, which gives two values at a time.
Vector normal_vector(Random& random) {
  const auto two_values = [&] {
    while (true) {
      const double x = random.uniform(-1, 1);
      const double y = random.uniform(-1, 1);
      if (const double square = x * x + y * y; square > 0 && square < 1) {
        const double factor = std::sqrt(-2 * std::log(square) / square);
        return std::pair(factor * x, factor * y);
      }
    }
  };
  const auto [x, y] = two_values();
  return {x, y, two_values().first};
}

void deform(Frame& frame, const Deformation& deformation) {
  for (const std::span<Vector> vectors :
       {std::span<Vector>(frame.cell), std::span(frame.positions)}) {
    for (Vector& v : vectors) {
      const auto [x, y, z] = v;
      for (int axis = 0; axis < 3; ++axis) {
        v[axis] = deformation[axis][0] * x + deformation[axis][1] * y + deformation[axis][2] * z;
      }
    }
  }
}

void scale_lengths(Frame& frame, double factor) {
  deform(frame, {{{factor, 0, 0}, {0, factor, 0}, {0, 0, factor}}});
}

Frame supercell(const Frame& frame, int least_atoms) {
  Frame result = frame;
  result.forces.clear();
  result.has_energy = result.has_virial = false;
  std::array<int, 3> repeats{1, 1, 1};
  const auto length = [&](int axis) {
    return frame.periodic[axis] ? repeats[axis] * mapped(result.cell[axis]).norm() : INFINITY;
  };
  while (!is_molecule(frame) &&
         frame.atoms() * repeats[0] * repeats[1] * repeats[2] < least_atoms) {
    ++repeats[std::ranges::min(std::array{0, 1, 2}, {}, length)];
  }
  for (int axis = 0; axis < 3; ++axis) {
    const int atoms = result.atoms();
    for (int i = 0; i < (repeats[axis] - 1) * atoms; ++i) {
      Vector position = result.positions[i];
      mapped(position) += mapped(result.cell[axis]);
      result.positions.push_back(position);
      result.elements.push_back(result.elements[i]);
    }
    mapped(result.cell[axis]) *= repeats[axis];
  }
  return result;
}

double closest_approach(const Frame& frame, double most, std::string_view file) {
  std::vector<SearchedAtom> atoms;
  atoms.reserve(frame.atoms());
  for (const int element : frame.elements) {
    atoms.push_back({.number = element,
                     .inner_radius = 0,
                     .outer_radius = float(most * covalent_radius(element))});
  }
  for (const Pair& pair : find_pairs(frame, atoms, file).all) {
    most = std::min(most, std::sqrt(double(dot(pair.d, pair.d))) /
                              (covalent_radius(pair.i) + covalent_radius(pair.j)));
  }
  return most;
}

Frame disordered(const Frame& frame, Disorder disorder, Random& random, std::string_view file) {
  const double closest_allowed = 0.75 * closest_approach(frame, 1, file);
  while (true) {
    Frame copy = frame;
    deform(copy, random_deformation(frame, disorder.strain, random, file));
    for (Vector& position : copy.positions) {
      Vector shift = normal_vector(random);
      mapped(position) += disorder.rattle * mapped(shift);
    }
    if (closest_approach(copy, closest_allowed, file) == closest_allowed) {
      return copy;
    }
    disorder = {.rattle = 0.9 * disorder.rattle, .strain = 0.9 * disorder.strain};
  }
}

}  // namespace nep
