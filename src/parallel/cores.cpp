#include "src/parallel/cores.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>

namespace nep {

CoreShare share_cores(const World& world) {
  cpu_set_t own;
  CPU_ZERO(&own);
  sched_getaffinity(0, sizeof own, &own);
  const std::vector<cpu_set_t> masks = world.gather_items(std::vector{own});

  cpu_set_t used = own;
  int sharing = 0;
  for (int rank = 0; rank < world.size(); ++rank) {
    if (world.host(rank) == world.host(world.rank())) {
      cpu_set_t common;
      CPU_AND(&common, &own, &masks[rank]);
      CPU_OR(&used, &used, &masks[rank]);
      sharing += CPU_COUNT(&common) > 0 ? 1 : 0;
    }
  }
  return {std::max(1, CPU_COUNT(&own) / std::max(1, sharing)),
          int(sysconf(_SC_NPROCESSORS_ONLN)) - CPU_COUNT(&used)};
}

}  // namespace nep
