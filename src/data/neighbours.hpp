#pragma once

#include "kernels/math/portable.hpp"
#include "src/data/frame.hpp"

namespace nep {

// Atom i and an image of atom j, which may be i itself.
struct Pair {
  int i, j;
  Vec3<float> d;  // from i to j, angstrom
};

// Every unordered pair closer than the cutoff, once, in time linear in the atoms. `file` is for
// messages: about atoms at one place, the limits of images.hpp, and a `pbc` that is in doubt.
std::vector<Pair> find_pairs(const Frame& frame, double cutoff, std::string_view file);

}  // namespace nep
