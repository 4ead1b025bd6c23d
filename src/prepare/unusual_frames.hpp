// A wrong label makes a frame disagree with others that look like it. A short dimer or a lone atom
// has large errors only since nothing looks like it. This tells the second kind by its geometry.
#pragma once

#include "src/backend/prepared_frame.hpp"
#include "src/parallel/world.hpp"

namespace nep {

struct Packing {
  float closest;     // pair's distance over the sum of its radii; infinite without angular pairs
  float neighbours;  // of an average atom, within the radial cutoff
  // The ZBL repulsion of the closest pair, in eV and eV/angstrom.
  float repulsion, push;
};

Packing packing_of(const Frame& frame, const PreparedFrame& prepared);

// For each of this rank's frames, whether it is packed unlike nearly all training frames, or holds
// an element that few of them have, and has labels that such a frame can have. The first `training`
// frames are the training frames. Collective.
std::vector<bool> find_unusual_frames(const World& world, std::span<const Frame> frames,
                                      std::size_t training, std::span<const Packing> packings,
                                      const ByElement& offsets);

}  // namespace nep
