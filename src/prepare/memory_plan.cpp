#include "src/prepare/memory_plan.hpp"

#include <omp.h>

#include <algorithm>
#include <cmath>

#include "src/base/host_memory.hpp"
#include "src/base/log.hpp"
#include "src/base/text.hpp"

namespace nep {
namespace {

constexpr double usable_share = 0.8;  // of the memory that is free

// A Trainer keeps the parameters and the optimizer's state for its checkpoints, for a rollback and
// for an extension.
double trainer_bytes(const Shape& shape) {
  constexpr double copies_of_the_parameters = 36;
  return double(shape.parameters()) * sizeof(float) * copies_of_the_parameters;
}

}  // namespace

double host_budget(const Device& device, std::optional<double> cap) {
  constexpr double program_bytes = 48 << 20;  // code, MPI and buffers
  // A thread reserves a stack and an arena of the allocator, which count only against `ulimit -v`.
  constexpr double thread_addresses = 72 << 20;
  const double addresses = address_space_left() - thread_addresses * (omp_get_max_threads() - 1);
  const double budget = std::min(
      cap.value_or(INFINITY),
      usable_share * std::min(device.host_memory(), std::max(addresses, address_space_left() / 4)));
  return budget - std::min(program_bytes, budget / 2);
}

double backend_budget(const Device& device, std::optional<double> cap) {
  return device.is_gpu() ? std::min(cap.value_or(INFINITY), usable_share * device.gpu_memory())
                         : host_budget(device, cap);
}

MemoryPlan plan_memory(const World& world, const MemoryOffer& offer, std::span<const Frame> frames,
                       std::size_t training, const Survey& survey, const Shape& shape,
                       std::int64_t steps_per_epoch) {
  const MemoryNeeds& needs = offer.needs;
  double compact = 0;
  double atoms = 0;
  double all_cached = 0;
  double training_work = 0;
  double largest_frame = 0;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    constexpr double bookkeeping = 96;  // the allocator's, and the batches' and the survey's
    compact += needs.per_frame + needs.per_atom * frames[i].atoms() +
               (offer.is_the_hosts ? double(frames[i].bytes()) + bookkeeping : 0);
    atoms += frames[i].atoms();
    all_cached += double(survey.cached_bytes[i]);
    training_work += i < training ? double(survey.cached_bytes[i]) : 0;
    largest_frame = std::max<double>(largest_frame, frames[i].atoms());
  }
  const double cached_per_atom = all_cached / std::max(1.0, atoms);
  const double budget = offer.bytes - compact;
  const double per_atom = cached_per_atom + needs.per_step_atom;
  const double window = std::clamp(budget / 10 / per_atom, 1.0, needs.useful_window_atoms);
  const double step_atoms = std::max(largest_frame, atoms / double(steps_per_epoch));
  const double working =
      needs.for_model + (offer.is_the_hosts ? trainer_bytes(shape) : 0) +
      (window + (needs.steps_frame_by_frame ? largest_frame : step_atoms)) * per_atom;
  world.agree([&] {
    if (working > budget) {
      const double room = budget + compact - working;
      fail("rank {} needs {} for its frames and {} to work in, but has {}. {}", world.rank(),
           format_bytes(compact), format_bytes(working), format_bytes(budget + compact),
           room > 0 ? fmt::format("Run on at least {:.0f} ranks with that much memory each",
                                  std::ceil(world.size() * compact / room))
                    : "More ranks would not help: give each more memory, or lower `batch`");
    }
  });

  MemoryPlan plan{0, std::int64_t(window)};
  const double room =
      budget - working - (all_cached > budget - working ? step_atoms * per_atom : 0);
  double cached = 0;
  for (; plan.cached_frames < std::ssize(frames) &&
         cached + double(survey.cached_bytes[plan.cached_frames]) <= room;
       ++plan.cached_frames) {
    cached += double(survey.cached_bytes[plan.cached_frames]);
  }

  std::array<double, 4> most{compact, cached, working, training_work};
  std::array<double, 3> total{double(plan.cached_frames), double(frames.size()), training_work};
  world.reduce(World::Reduce::max, most);
  world.reduce(World::Reduce::sum, total);
  log::info("Memory of a rank: {} of frames, {} of cached pairs and moments, {} to work in",
            format_bytes(most[0]), format_bytes(most[1]), format_bytes(most[2]));
  if (total[0] < total[1]) {
    log::info("{:.0f} of {:.0f} frames are rebuilt for each batch, since the rest fill the memory",
              total[1] - total[0], total[1]);
  }
  if (world.size() > 1) {
    log::info("Work imbalance: the busiest rank has {:.2f} times the mean",
              most[3] * world.size() / total[2]);
  }
  return plan;
}

}  // namespace nep
