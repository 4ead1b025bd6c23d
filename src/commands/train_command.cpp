#include "src/commands/train_command.hpp"

#include "src/analysis/lowest_crystals.hpp"
#include "src/base/host_memory.hpp"
#include "src/base/log.hpp"
#include "src/base/text.hpp"
#include "src/commands/dry_run.hpp"
#include "src/commands/predict_command.hpp"
#include "src/commands/resume.hpp"
#include "src/output/progress.hpp"
#include "src/output/run_files.hpp"
#include "src/prepare/memory_plan.hpp"

namespace nep {
namespace fs = std::filesystem;
namespace {

// The training loop. Returns why it stopped early, or null.
const char* train(const World& world, Trainer& trainer, const RunFiles& files, RunClock& clock,
                  const TrainingPlan& plan) {
  Progress progress(plan.recipe.epochs, trainer.fraction_done(), plan.test.exists());
  clock.start_training();
  while (!trainer.is_done()) {
    if (trainer.advance()) {
      files.write_copies_if_due(trainer);
    }
    progress.update(trainer.fraction_done(), trainer.state().epochs);
    const RunClock::Due due = clock.poll(world);
    if (due.stop_reason != nullptr || due.checkpoint) {
      files.save(trainer);
    } else if (due.report) {
      files.write_progress(trainer.state());
    }
    if (due.stop_reason != nullptr) {
      return due.stop_reason;
    }
  }
  return nullptr;
}

// The first changes to the folder, made only once every input has proved good. The checkpoint
// marks the folder as this run's, so that the same command can go on after any crash.
void claim_folder(const World& world, const OutputFolder& folder, const Start& start) {
  if (start.clears_folder) {
    folder.move_earlier_results_aside();
  }
  world.on_root([&] {
    log::append_to(folder / "output.log");
    if (start.earlier_epochs) {
      const fs::path kept = folder / fmt::format("nep_after_{}_epochs.txt", *start.earlier_epochs);
      fs::copy_file(folder / "nep.txt", kept, fs::copy_options::overwrite_existing);
      log::info("Extending the run; its earlier model is kept as {}", kept.string());
    }
  });
  folder.write_checkpoint(start.checkpoint);
}

// What is left of a Trainer that has finished.
struct Trained {
  TrainProgress progress;
  Findings held_back;
  double atom_steps, evaluated_atoms;
};

class TrainCommand {
 public:
  TrainCommand(const World& world, const Config& config)
      : world_(world),
        config_(config),
        clock_(config.options.clock),
        device_(world, config.options.device),
        host_bytes_(host_budget(device_, config.options.memory_bytes)),
        machine_{world, device_, backend_budget(device_, config.options.memory_bytes)} {}

  int check() {
    Frames frames = read_frames(world_, config_, host_bytes_, times_);
    const RunSettings settings = resolve_settings(world_, device_, config_, frames, std::nullopt);
    log_settings(settings, frames);
    const TrainingRun run = prepare_run(machine_, config_, settings, std::move(frames), {}, times_);
    probes_for(run);
    dry_run(machine_, run);
    return EXIT_SUCCESS;
  }

  int run() {
    const OutputFolder folder(world_, config_.options.folder, config_.input_files());
    if (config_.options.valid_ratio && folder.is_input(folder / "train.xyz")) {
      throw AgreedError(
          "--valid-ratio would write its train.xyz over the input; choose another -o");
    }
    std::optional<Resumer> resumer(std::in_place, world_, device_, config_, folder);
    Frames frames = read_frames(world_, config_, host_bytes_, times_);
    Start start = resumer->start_for(frames);
    resumer.reset();
    if (start.is_finished) {
      log::info(
          "{} holds this run, finished; nothing was changed. A larger `epoch` extends it, and "
          "--fresh starts again.",
          folder.path().string());
      return EXIT_SUCCESS;
    }
    log_settings(start.checkpoint.settings, frames);
    const FramesRead read = frames.read;
    TrainingRun run = prepare(start.checkpoint, std::move(frames));
    const std::vector<Crystal> probes = probes_for(run);
    start.checkpoint.normalization = run.normalization();
    claim_folder(world_, folder, start);

    TrainProgress progress = std::exchange(start.checkpoint.progress, {});
    const RunFiles files(machine_, config_, folder, run, start.checkpoint, read, times_);
    const std::optional<Trained> trained = train_and_save(run, files, std::move(progress));
    if (!trained) {
      return stopped_early_status;
    }
    run.backend.reset();  // the predictions need its memory
    judge(folder, files, *trained, start.checkpoint.settings, probes);
    return EXIT_SUCCESS;
  }

 private:
  void log_settings(const RunSettings& settings, const Frames& frames) const {
    log::info("Settings:");
    for (const auto& [name, value] : list_settings(settings)) {
      log::info("  {:<18} {}", name, value);
    }
    const int useful = useful_gpus(settings.architecture, frames.problem_size());
    if (device_.is_gpu() && world_.size() >= useful && !settings.asked.sets_batch()) {
      log::info(
          "More GPUs will hardly help: by estimate, no number of them trains this set over {} "
          "times as fast as {}.",
          small_speed_up, counted(useful, "GPU"));
    }
  }

  TrainingRun prepare(const Checkpoint& start, Frames frames) {
    const auto earlier =
        start.progress.has_begun() ? std::optional(start.normalization) : std::nullopt;
    TrainingRun run = times_.time("preparation", [&] {
      return prepare_run(machine_, config_, start.settings, std::move(frames), earlier, times_);
    });
    if (device_.is_gpu()) {
      check_gpu_gradient(machine_, run);
    }
    return run;
  }

  std::vector<Crystal> probes_for(const TrainingRun& run) const {
    const TrainOptions& options = config_.options;
    return read_probes(world_, options.probe_xyz,
                       options_for(run.model, "in training", options.xyz));
  }

  // Returns nothing if the run stopped early.
  std::optional<Trained> train_and_save(const TrainingRun& run, const RunFiles& files,
                                        TrainProgress progress) {
    constexpr double long_run_seconds = 60;
    files.write_progress(progress.state);
    if (!progress.state.epochs.empty() || progress.state.step_in_epoch > 0) {
      log::info("Resuming after {} epochs and {} steps", progress.state.epochs.size(),
                progress.state.step_in_epoch);
    }
    Trainer trainer = run.make_trainer(world_, std::move(progress), times_);
    times_["start_to_first_step"] = running_.seconds();
    if (const char* const reason = train(world_, trainer, files, clock_, run.plan)) {
      log::info(
          "Stopped early by {}, {:.0f}% done. nep.txt holds the model so far, and the same command "
          "resumes.",
          reason, 100 * trainer.fraction_done());
      return std::nullopt;
    }
    TrainProgress last = trainer.progress();
    last.last_good.reset();
    if (world_.reduced(World::Reduce::max, running_.seconds()) > long_run_seconds) {
      files.write_checkpoint(last);
    }
    if (last.state.schedule.stopped_early) {
      log::info("early_stop ended the training after {} epochs", last.state.epochs.size());
    }
    Findings held_back = times_.time("saving", [&] { return files.write_final_models(trainer); });
    return Trained{std::move(last), std::move(held_back), trainer.atom_steps(),
                   trainer.evaluated_atoms()};
  }

  void judge(const OutputFolder& folder, const RunFiles& files, const Trained& trained,
             const RunSettings& settings, const std::vector<Crystal>& probes) {
    const TrainState& state = trained.progress.state;
    const Judgement judgement = times_.time(
        "prediction", [&] { return files.write_predictions(state, trained.held_back, probes); });
    times_["total"] = running_.seconds();
    const Summary summary{
        .settings = list_settings(settings),
        .devices = world_.gather(device_.description()),
        .epochs = int(state.epochs.size()),
        .judgement = judgement,
        .seconds = times_.all(),
        .atom_steps_per_second = trained.atom_steps / std::max(times_["training"], 1e-9),
        .evaluated_atoms = trained.evaluated_atoms,
        .peak_memory_bytes = world_.reduced(World::Reduce::max, peak_process_memory())};
    folder.write("summary.json", [&] { return format_summary_json(summary); });
    files.write_checkpoint(trained.progress, true);
    log::info(
        "Finished in {}, {} of it training at {:.3g} atom-steps a second. The model is {}, and "
        "report.html beside it judges it.",
        format_duration(running_.seconds()), format_duration(times_["training"]),
        summary.atom_steps_per_second, (folder / "nep.txt").string());
  }

  const World& world_;
  const Config& config_;
  Stopwatch running_;
  RunClock clock_;
  PhaseTimes times_;
  const Device device_;
  const double host_bytes_;
  const Machine machine_;
};

int predict_instead(const World& world, const TrainOptions& options,
                    const PredictionRequest& request) {
  const PredictOptions prediction{.nep_txt = request.nep_txt,
                                  .xyz_file = options.train_xyz,
                                  .folder = options.folder,
                                  .rows = {DescriptorRows(request.output_descriptor)},
                                  .probe_xyz = options.probe_xyz,
                                  .xyz = options.xyz,
                                  .device = options.device};
  if (options.check_only) {
    dry_run(world, prediction);
  } else {
    run_prediction(world, prediction);
  }
  return EXIT_SUCCESS;
}

}  // namespace

int run_training(const World& world, const TrainOptions& options) {
  const Config config = read_config(world, options);
  if (config.prediction) {
    return predict_instead(world, options, *config.prediction);
  }
  TrainCommand command(world, config);
  return options.check_only ? command.check() : command.run();
}

}  // namespace nep
