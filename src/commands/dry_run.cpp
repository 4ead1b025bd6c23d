#include "src/commands/dry_run.hpp"

#include "src/base/host_memory.hpp"
#include "src/base/log.hpp"
#include "src/base/text.hpp"
#include "src/parallel/nccl_all_reduce.hpp"

namespace nep {

void dry_run(const World& world, const Device& device, TrainingRun& run) {
  constexpr double trial_seconds = 1;
  const std::vector<std::string> versions =
      world.gather(fmt::format("{}; {}", World::library_version(), gpu_library_versions()));
  for (int rank = 0; rank < world.size(); ++rank) {
    log::info("Rank {} on {}: {}", rank, world.host(rank), versions[rank]);
  }
  const std::int64_t size = world.size();
  if (world.reduced<std::int64_t>(World::Reduce::sum, world.rank() + 1) != size * (size + 1) / 2) {
    throw AgreedError("MPI's all-reduce gave a wrong sum");
  }
  log::info("MPI's all-reduce works on {} rank{}", size, size == 1 ? "" : "s");
  if (device.is_gpu()) {
    run.check_gpu_gradient();
    log::info("The GPU's gradient, summed over the ranks, agrees with the CPU's");
  }

  PhaseTimes times;
  Trainer trainer(world, run.store(), run.gradient(), run.plan(), run.model().network, {}, times);
  const Stopwatch trial;
  double seconds = 0;
  while (!trainer.is_done() && (seconds < trial_seconds || trainer.fraction_done() == 0)) {
    trainer.advance();
    seconds = world.reduced(World::Reduce::max, trial.seconds());
  }
  log::info(
      "Estimate from trial steps: {} of training, at a peak of {} for each rank. Nothing was "
      "saved.",
      format_duration(seconds / trainer.fraction_done()),
      format_bytes(world.reduced(World::Reduce::max, peak_process_memory())));
}

}  // namespace nep
