// Frames that are made from other frames.
#pragma once

#include "src/base/random.hpp"
#include "src/data/frame.hpp"

namespace nep {

using Deformation = std::array<Vector, 3>;  // a matrix, by rows

inline bool is_molecule(const FrameHeader& frame) {
  return frame.periodic == FrameHeader().periodic;
}

inline bool is_bulk(const FrameHeader& frame) {
  return frame.periodic == std::array{true, true, true};
}
// Dense enough for a solid or a liquid.
inline bool is_condensed(const Frame& frame) {
  constexpr double most_volume = 120;  // cubic angstroms an atom; caesium has 110
  return !is_molecule(frame) && frame.volume() < most_volume * frame.atoms();
}

// It joins its images along some direction, unlike a molecule, even one in a periodic box.
bool is_extended(const Frame& frame);

struct ElementCount {
  int element, count;
};
// In the order of the atoms. A molecule is one unit.
std::vector<ElementCount> formula_unit(const Frame& frame);

// Three independent values of the standard normal distribution.
Vector normal_vector(Random& random);

// These move the atoms with the cell.
void deform(Frame& frame, const Deformation& deformation);
void scale_lengths(Frame& frame, double factor);

// Without labels, and repeated along its shortest periodic edges until it has so many atoms.
Frame supercell(const Frame& frame, int least_atoms);

// The least ratio of a distance to the sum of its atoms' covalent radii, or `most` if that is less.
double closest_approach(const Frame& frame, double most, std::string_view file);

struct Disorder {
  double rattle = 0;  // the standard deviation of each coordinate, angstrom
  double strain = 0;  // the bound of each component, along the periodic directions
};

// A random copy. It is drawn again, with less disorder, while atoms are pushed into each other.
Frame disordered(const Frame& frame, Disorder disorder, Random& random, std::string_view file);

}  // namespace nep
