#include "src/train/memory_plan.hpp"

#include <omp.h>

#include <algorithm>
#include <cmath>

#include "src/base/log.hpp"
#include "src/base/text.hpp"

namespace nep {
namespace {

constexpr double usable_share = 0.8;  // of the memory that is free

// Weights, gradients, optimizer state, and the copies kept for rollbacks and checkpoints.
double model_bytes(const Shape& shape, int threads) {
  constexpr double copies_of_the_parameters = 40;
  return double(shape.parameters()) * sizeof(float) * (copies_of_the_parameters + 3 * threads);
}

// What a step holds for each atom between its passes.
double step_bytes_per_atom(const Shape& shape) {
  return sizeof(float) * (3.0 * shape.descriptor_width() + 4 * shape.neuron_width() +
                          3 * shape.angular.width() * shape.harmonics());
}

}  // namespace

double host_budget(const Device& device, std::optional<double> cap) {
  constexpr double program_bytes = 48 << 20;  // code, MPI and buffers
  const double budget = std::min(cap.value_or(INFINITY), usable_share * device.host_memory());
  return budget - std::min(program_bytes, budget / 2);
}

MemoryPlan plan_memory(const World& world, const Device& device, std::optional<double> cap,
                       std::span<const Frame> frames, std::size_t training, const Survey& survey,
                       const Shape& shape, std::int64_t steps_per_epoch) {
  const int threads = omp_get_max_threads();
  double compact = 0;
  double atoms = 0;
  double all_cached = 0;
  double training_work = 0;
  double largest_frame = 0;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    constexpr double bookkeeping = 96;  // the allocator's, and the batches' and the survey's
    constexpr double gpu_frame_bytes = 480;
    constexpr double gpu_atom_bytes = 72;
    compact += device.is_gpu() ? gpu_frame_bytes + gpu_atom_bytes * frames[i].atoms()
                               : double(frames[i].bytes()) + bookkeeping;
    atoms += frames[i].atoms();
    all_cached += double(survey.cached_bytes[i]);
    training_work += i < training ? double(survey.cached_bytes[i]) : 0;
    largest_frame = std::max<double>(largest_frame, frames[i].atoms());
  }
  const double cached_per_atom = all_cached / std::max(1.0, atoms);
  const double budget =
      (device.is_gpu() ? std::min(cap.value_or(INFINITY), usable_share * device.gpu_memory())
                       : host_budget(device, cap)) -
      compact;
  const double per_atom = cached_per_atom + step_bytes_per_atom(shape);
  const double window =
      std::clamp(budget / 10 / per_atom, 1.0, device.is_gpu() ? 2e5 : 500.0 * threads);
  const double step_atoms = std::max(largest_frame, atoms / double(steps_per_epoch));
  const double working = model_bytes(shape, device.is_gpu() ? 0 : threads) +
                         (window + (device.is_gpu() ? step_atoms : largest_frame)) * per_atom;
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
