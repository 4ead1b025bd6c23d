#include "src/commands/resume.hpp"

#include "src/base/log.hpp"
#include "src/config/setting_list.hpp"
#include "src/output/checkpoint_file.hpp"
#include "src/train/extension.hpp"

namespace nep {
namespace fs = std::filesystem;
namespace {

// A checkpoint of format version 1 has its branch in a file beside it.
Checkpoint with_branch(Checkpoint checkpoint, const fs::path& folder) {
  TrainProgress& progress = checkpoint.progress;
  const fs::path file = folder / file_name::decay_checkpoint;
  if (checkpoint.origin || !fs::exists(file)) {
    return checkpoint;
  }
  try {
    Checkpoint beside = read_checkpoint(file);
    const std::vector<EpochRecord>& epochs = beside.progress.state.epochs;
    const bool is_its_past = beside.normalization == checkpoint.normalization && !epochs.empty() &&
                             std::ssize(epochs) == last_common_epoch(checkpoint.settings.recipe) &&
                             epochs.size() <= progress.state.epochs.size() &&
                             epochs.back().loss == progress.state.epochs[epochs.size() - 1].loss;
    if (is_its_past) {
      progress.branch = std::move(beside.progress.state);
    }
  } catch (const Error& damage) {
    log::warn("{}; a longer run would go on from the last state instead", damage.what());
  }
  return checkpoint;
}

// As the settings would be with so many epochs.
RunSettings with_epochs(RunSettings settings, int epochs) {
  settings.recipe.epochs = epochs;
  for (std::size_t i = 0; i < settings.recipe.stages.size(); ++i) {
    settings.recipe.stages[i].first_epoch = first_epoch_of(settings.asked.stages[i], epochs);
  }
  return settings;
}

}  // namespace

Resumer::Resumer(const World& world, const Device& device, const Config& config,
                 const OutputFolder& folder)
    : world_(world),
      device_(device),
      config_(config),
      folder_(folder),
      origin_{config.options.fresh, {}} {
  if (!config.options.resume.empty()) {
    origin_.resumed_from = fs::absolute(config.options.resume).lexically_normal();
  }
  earlier_ = earlier_run();
}

Resumer::Found Resumer::named() const {
  Found found{};
  world_.agree([&] {
    const fs::path folder = fs::path(origin_.resumed_from).parent_path();
    found = {with_branch(read_checkpoint(config_.options.resume), folder),
             fs::equivalent(folder, folder_.path())};
  });
  return found;
}

std::optional<Resumer::Found> Resumer::own() const {
  std::optional<Found> found;
  if (std::optional<Checkpoint> checkpoint = folder_.find_checkpoint()) {
    world_.agree([&] { found = {with_branch(std::move(*checkpoint), folder_.path()), true}; });
  }
  return found;
}

// With --fresh, the folder's own run is only a candidate: that of this very job, before it was
// requeued.
std::optional<Resumer::Found> Resumer::earlier_run() const {
  const bool has_named = !origin_.resumed_from.empty();
  std::optional<Found> in_folder;
  try {
    in_folder = own();
  } catch (const AgreedError&) {
    if (!origin_.fresh) {
      throw;
    }
  }
  const std::optional<Origin> began = in_folder ? in_folder->checkpoint.origin : std::nullopt;
  const bool began_from_named = began && began->resumed_from == origin_.resumed_from;
  if (origin_.fresh && in_folder && began_from_named && began->fresh &&
      !in_folder->checkpoint.finished) {
    return in_folder;
  }
  if (origin_.fresh || !in_folder) {
    std::optional<Found> found = has_named ? std::optional(named()) : std::nullopt;
    if (!origin_.fresh) {
      folder_.refuse_earlier_results();
    }
    if (found) {
      found->is_in_folder = false;  // or will not be for long
    }
    return found;
  }
  if (!has_named) {
    return in_folder;
  }
  if (!began_from_named) {
    Found found = named();
    if (found.is_in_folder && !in_folder->checkpoint.finished) {
      return found;
    }
    if (!found.is_in_folder && began) {
      throw AgreedError(
          fmt::format("{} holds a run that did not begin from {}. --fresh moves it aside, and -o "
                      "names another folder",
                      folder_.path().string(), config_.options.resume));
    }
  }
  log::info(
      "{} has a later checkpoint of its own, which takes the place of {}. To go back, add --fresh",
      folder_.path().string(), config_.options.resume);
  return in_folder;
}

// A resumed run keeps its global batch on any number of ranks, unless `batch` has changed.
RunSettings Resumer::settings_to_resume(const Frames& frames, const RunSettings& earlier) const {
  const bool keeps_batch = earlier.asked.batch == config_.request.batch;
  const auto kept_batch = keeps_batch ? std::optional(earlier.recipe.global_batch) : std::nullopt;
  return with_earlier_defaults(resolve_settings(world_, device_, config_, frames, kept_batch),
                               earlier);
}

Start Resumer::go_on_from(const Found& found, RunSettings settings) const {
  const Checkpoint& earlier = found.checkpoint;
  const Recipe& before = earlier.settings.recipe;
  const std::string changes = list_changes(
      earlier.settings, with_epochs(settings, std::min(settings.recipe.epochs, before.epochs)));
  if (!changes.empty()) {
    throw AgreedError(fmt::format(
        "{0} holds the results of a run with other settings:{1}\n--fresh moves them aside and "
        "starts again. --finetune {2} with another -o starts from that model",
        found.is_in_folder ? folder_.path().string() : config_.options.resume, changes,
        (folder_ / "nep.txt").string()));
  }
  const bool is_longer = settings.recipe.epochs > before.epochs;
  const bool has_model =
      found.is_in_folder && earlier.finished &&
      world_.reduced<std::int64_t>(World::Reduce::min, fs::exists(folder_ / "nep.txt") ? 1 : 0) > 0;
  const bool keeps_origin = found.is_in_folder && earlier.origin && origin_.resumed_from.empty();
  TrainProgress progress =
      is_longer ? extended(earlier.progress, before, settings.recipe) : earlier.progress;
  return {.checkpoint = {.settings = std::move(settings),
                         .origin = keeps_origin ? earlier.origin : origin_,
                         .normalization = earlier.normalization,
                         .progress = std::move(progress)},
          .clears_folder = origin_.fresh && !found.is_in_folder,
          .is_finished = has_model && !is_longer,
          .earlier_epochs = has_model ? std::optional(before.epochs) : std::nullopt};
}

Start Resumer::start_for(const Frames& frames) const {
  const RunSettings anew = resolve_settings(world_, device_, config_, frames, std::nullopt);
  std::optional<Found> earlier = earlier_;
  if (earlier && earlier->is_in_folder && origin_.fresh) {
    const RunSettings& stored = earlier->checkpoint.settings;
    if (list_changes(stored, settings_to_resume(frames, stored)).empty()) {
      log::info("{} holds this same run, unfinished. It began with --fresh, so it now goes on",
                folder_.path().string());
    } else if (origin_.resumed_from.empty()) {
      earlier.reset();
    } else {
      earlier = {named().checkpoint, false};
    }
  }
  if (!earlier) {
    return {
        .checkpoint = {.settings = anew, .origin = origin_, .normalization = {}, .progress = {}},
        .clears_folder = origin_.fresh,
        .earlier_epochs = {}};
  }
  Start start = go_on_from(*earlier, settings_to_resume(frames, earlier->checkpoint.settings));
  if (const int batch = start.checkpoint.settings.recipe.global_batch;
      batch != anew.recipe.global_batch) {
    log::info("Keeping the checkpoint's global batch of {} frames on {} ranks", batch,
              world_.size());
  }
  return start;
}

}  // namespace nep
