#include "src/commands/dry_run.hpp"

#include "src/backend/predictor.hpp"
#include "src/base/host_memory.hpp"
#include "src/base/log.hpp"
#include "src/base/text.hpp"
#include "src/parallel/file_shard.hpp"
#include "src/parallel/nccl_all_reduce.hpp"

namespace nep {

void dry_run(const Machine& machine, const TrainingRun& run) {
  constexpr double trial_seconds = 1;
  const World& world = machine.world;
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
  if (machine.device.is_gpu()) {
    check_gpu_gradient(machine, run);
    log::info("The GPU's gradient, summed over the ranks, agrees with the CPU's");
  }

  PhaseTimes times;
  Trainer trainer = run.make_trainer(world, {}, times);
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

void dry_run(const World& world, const PredictOptions& options) {
  const Model model = read_model(world, options.nep_txt);
  const Device device(world, options.device);
  XyzReader reader(own_range(world, options.xyz_file),
                   options_for(model, options.nep_txt, options.xyz));
  world.agree([&] {
    while (reader.next()) {
    }
  });
  judge_file(world, reader, Notes::log);
  log::info("{} can predict {}. Nothing was saved.", options.nep_txt, options.xyz_file);
}

}  // namespace nep
