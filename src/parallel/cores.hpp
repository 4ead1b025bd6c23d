#pragma once

#include "src/parallel/world.hpp"

namespace nep {

struct CoreShare {
  int threads;     // this rank's share of the cores that it may run on
  int idle_cores;  // online on this node, but open to none of its ranks
};

CoreShare share_cores(const World& world);

}  // namespace nep
