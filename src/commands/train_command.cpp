#include "src/commands/train_command.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>

#include "src/base/host_memory.hpp"
#include "src/base/log.hpp"
#include "src/base/text.hpp"
#include "src/commands/dry_run.hpp"
#include "src/commands/predict_command.hpp"
#include "src/commands/resume.hpp"
#include "src/config/model_settings.hpp"
#include "src/output/progress.hpp"
#include "src/output/run_files.hpp"
#include "src/train/memory_plan.hpp"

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
      files.write_copy_if_due(trainer);
      if (std::ssize(trainer.state().epochs) == last_epoch_before_decay(plan.recipe) &&
          !trainer.is_done()) {
        files.write_decay_checkpoint(trainer);
      }
    }
    progress.update(trainer.fraction_done(), trainer.state().epochs);
    const RunClock::Due due = clock.poll(world);
    if (due.stop_reason != nullptr || due.checkpoint) {
      files.write_checkpoint(trainer);
    } else if (due.report) {
      files.write_progress(trainer.state());
    }
    if (due.stop_reason != nullptr) {
      return due.stop_reason;
    }
  }
  return nullptr;
}

class TrainCommand {
 public:
  TrainCommand(const World& world, const TrainOptions& options, NepIn nep_in)
      : world_(world),
        clock_(options.clock),
        settings_(read_settings(world, options, std::move(nep_in))),
        options_(settings_.options),
        device_(world, options.device) {}

  int check() {
    Frames frames = read_all_frames();
    const Recipe recipe = recipe_for(frames, nullptr, std::nullopt);
    log_settings(describe(frames, recipe));
    TrainingRun run(world_, device_, settings_, std::move(frames), recipe, {}, times_);
    dry_run(world_, device_, run);
    return EXIT_SUCCESS;
  }

  int run() {
    const OutputFolder folder(world_, options_.folder, settings_.input_files());
    if (options_.valid_ratio && folder.is_input(folder / "train.xyz")) {
      throw AgreedError(
          "--valid-ratio would write its train.xyz over the input; choose another -o");
    }
    std::optional<Checkpoint> earlier = checkpoint_to_resume(world_, options_, folder);
    Frames frames = read_all_frames();
    const Recipe recipe = recipe_for(frames, earlier ? &*earlier : nullptr, std::nullopt);
    const SettingList settings = describe(frames, recipe);
    Checkpoint start;
    std::optional<int> finished_epochs;
    if (earlier) {
      const Recipe as_before = check_resumable(frames, recipe, *earlier, folder);
      if (earlier->finished && recipe.epochs == earlier->epochs && !options_.fresh &&
          fs::exists(folder / "nep.txt")) {
        log::info(
            "{} holds this run, finished; nothing was changed. A larger `epoch` extends it, "
            "and --fresh starts again.",
            folder.path().string());
        return EXIT_SUCCESS;
      }
      finished_epochs = earlier->finished ? std::optional(earlier->epochs) : std::nullopt;
      start = recipe.epochs == earlier->epochs
                  ? std::move(*earlier)
                  : checkpoint_to_extend(world_, std::move(*earlier),
                                         last_epoch_before_decay(as_before), folder);
    }
    log_settings(settings);
    const std::vector<bool> is_validation = std::move(frames.is_validation);
    const XyzOptions xyz = frames.xyz;
    TrainingRun run = times_.time("preparation", [&] {
      return TrainingRun(world_, device_, settings_, std::move(frames), recipe, start, times_);
    });
    if (device_.is_gpu()) {
      run.check_gpu_gradient();
    }
    describe_run(settings, recipe, run.model(), start);

    const RunFiles files(world_, device_, settings_, folder, run, xyz, settings, times_);
    claim_folder(folder, start, finished_epochs);
    files.write_inputs(is_validation);
    files.write_progress(start.state);
    if (!start.state.epochs.empty() || start.state.step_in_epoch > 0) {
      log::info("Resuming after {} epochs and {} steps", start.state.epochs.size(),
                start.state.step_in_epoch);
    }
    Trainer trainer(world_, run.store(), run.gradient(), run.plan(), run.model().network,
                    std::move(start), times_);
    times_["start_to_first_step"] = running_.seconds();
    if (const char* const reason = train(world_, trainer, files, clock_, run.plan())) {
      log::info(
          "Stopped early by {}, {:.0f}% done. nep.txt holds the model so far, and the same "
          "command resumes.",
          reason, 100 * trainer.fraction_done());
      return stopped_early_status;
    }
    finish(folder, files, trainer, settings);
    return EXIT_SUCCESS;
  }

 private:
  Frames read_all_frames() {
    return read_frames(world_, settings_, host_budget(device_, options_.memory_bytes), times_);
  }

  int batch_keyword() const { return settings_.nep_in.integer("batch").value_or(0); }

  // A resumed run keeps its global batch on any number of ranks, unless `batch` has changed.
  Recipe recipe_for(const Frames& frames, const Checkpoint* earlier,
                    std::optional<int> epochs) const {
    RecipeOverrides overrides{settings_.seed(),
                              std::nullopt,
                              epochs,
                              options_.average,
                              settings_.parent.has_value(),
                              options_.freeze_descriptor};
    if (earlier != nullptr && earlier->batch_keyword == batch_keyword()) {
      overrides.global_batch = earlier->global_batch;
    }
    const ProblemSize size{
        std::int64_t(frames.training_counts.frames),
        std::int64_t(frames.training_counts.atoms),
        int(frames.elements.size()),
        frames.training_counts.elements / frames.training_counts.frames,
        (settings_.requested.radial.basis + settings_.requested.angular.basis) / 2.0,
        frames.trained_elements.count() == frames.elements.size()};
    Recipe recipe;
    world_.agree([&] { recipe = make_recipe(settings_.nep_in, size, world_.size(), overrides); });
    return recipe;
  }

  SettingList describe(const Frames& frames, const Recipe& recipe) const {
    Architecture architecture;
    world_.agree([&] { architecture = settings_.requested.for_elements(frames.elements); });
    SettingList list = frames.fingerprints;
    for (const SettingList& part : {list_settings(architecture), list_settings(recipe)}) {
      list.insert(list.end(), part.begin(), part.end());
    }
    const ForceWeighting weighting = force_weighting(settings_.nep_in, architecture);
    if (std::ranges::count(weighting.by_type, 1) < architecture.types()) {
      list.emplace_back("type_weight", fmt::format("{}", fmt::join(weighting.by_type, " ")));
    }
    for (const char* keyword : {"force_delta", "neighbor_headroom", "import_q_scaler"}) {
      if (const double value = settings_.nep_in.real(keyword).value_or(0); value != 0) {
        list.emplace_back(keyword, fmt::format("{}", value));
      }
    }
    if (settings_.parent) {
      list.emplace_back("model to fine-tune",
                        fmt::format("checksum {:x}", checksum(*settings_.parent)));
    }
    return list;
  }

  // Returns the recipe with the checkpoint's number of epochs.
  Recipe check_resumable(const Frames& frames, const Recipe& recipe, const Checkpoint& earlier,
                         const OutputFolder& folder) const {
    Recipe as_before = recipe_for(frames, &earlier, std::min(recipe.epochs, earlier.epochs));
    check_same_run(earlier.settings, describe(frames, as_before), folder);
    if (recipe_for(frames, nullptr, std::nullopt).global_batch != recipe.global_batch) {
      log::info("Keeping the checkpoint's global batch of {} frames on {} ranks",
                recipe.global_batch, world_.size());
    }
    return as_before;
  }

  static void log_settings(const SettingList& settings) {
    log::info("Settings:");
    for (const auto& [name, value] : settings) {
      log::info("  {:<18} {}", name, value);
    }
  }

  void describe_run(const SettingList& settings, const Recipe& recipe, const Model& model,
                    Checkpoint& checkpoint) const {
    checkpoint.settings = settings;
    checkpoint.global_batch = recipe.global_batch;
    checkpoint.epochs = recipe.epochs;
    checkpoint.batch_keyword = batch_keyword();
    checkpoint.finished = false;
    checkpoint.mean = model.network.mean;
    checkpoint.scale = model.network.scale;
    checkpoint.scaler = model.scaler;
    checkpoint.offsets = model.offsets;
  }

  // The first changes to the folder, made only once every input has proved good. The checkpoint
  // marks the folder as this run's, so that the same command can go on after any crash.
  void claim_folder(const OutputFolder& folder, const Checkpoint& start,
                    std::optional<int> finished_epochs) const {
    if (options_.fresh) {
      folder.move_earlier_results_aside();
    }
    world_.on_root([&] {
      log::append_to(folder / "output.log");
      if (finished_epochs && fs::exists(folder / "nep.txt")) {
        const fs::path kept = folder / fmt::format("nep_after_{}_epochs.txt", *finished_epochs);
        fs::copy_file(folder / "nep.txt", kept, fs::copy_options::overwrite_existing);
        log::info("Extending the run; its earlier model is kept as {}", kept.string());
      }
    });
    folder.write_checkpoint(start);
  }

  void finish(const OutputFolder& folder, const RunFiles& files, Trainer& trainer,
              const SettingList& settings) {
    constexpr double long_run_seconds = 60;
    Checkpoint last = trainer.checkpoint();
    last.last_good.reset();
    if (running_.seconds() > long_run_seconds) {
      folder.write_checkpoint(last);
    }
    if (last.state.schedule.stopped_early) {
      log::info("early_stop ended the training after {} epochs", last.state.epochs.size());
    }
    times_.time("saving", [&] { files.write_final_models(trainer); });
    Summary summary;
    summary.errors = times_.time("prediction", [&] { return files.write_predictions(last.state); });
    times_["total"] = running_.seconds();
    summary.settings = settings;
    summary.devices = world_.gather(device_.description());
    summary.epochs = int(last.state.epochs.size());
    summary.atom_steps_per_second = trainer.atom_steps() / std::max(times_["training"], 1e-9);
    summary.evaluated_atoms = trainer.evaluated_atoms();
    summary.seconds = times_.all();
    summary.peak_memory_bytes = world_.reduced(World::Reduce::max, peak_process_memory());
    folder.write("summary.json", [&] { return format_summary_json(summary); });
    last.finished = true;
    folder.write_checkpoint(last);
    log::info(
        "Finished in {}, {} of it training at {:.3g} atom-steps a second. The model is {}, and "
        "report.html beside it judges it.",
        format_duration(running_.seconds()), format_duration(times_["training"]),
        summary.atom_steps_per_second, (folder / "nep.txt").string());
  }

  const World& world_;
  Stopwatch running_;
  RunClock clock_;
  PhaseTimes times_;
  const Settings settings_;
  const TrainOptions& options_;
  const Device device_;
};

}  // namespace

int run_training(const World& world, const TrainOptions& options) {
  NepIn nep_in = read_nep_in(world, options);
  if (nep_in.is_on("prediction")) {
    run_prediction(world, {nep_in.beside("nep.txt"),
                           options.train_xyz,
                           options.folder,
                           {DescriptorRows(nep_in.integer("output_descriptor").value_or(0))},
                           options.xyz,
                           options.device});
    return EXIT_SUCCESS;
  }
  TrainCommand command(world, options, std::move(nep_in));
  return options.check_only ? command.check() : command.run();
}

}  // namespace nep
