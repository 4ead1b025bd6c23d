#include "src/commands/resume.hpp"

#include <map>

#include "src/base/log.hpp"
#include "src/output/checkpoint_file.hpp"

namespace nep {
namespace fs = std::filesystem;

std::optional<Checkpoint> checkpoint_to_resume(const World& world, const TrainOptions& options,
                                               const OutputFolder& folder) {
  std::optional<Checkpoint> named;
  bool named_is_inside = false;
  world.agree([&] {
    if (!options.resume.empty()) {
      named = read_checkpoint(options.resume);
      named_is_inside = fs::equivalent(fs::absolute(options.resume).parent_path(), folder.path());
    }
  });
  if (options.fresh) {
    return named;
  }
  std::optional<Checkpoint> own = folder.find_checkpoint();
  if (!own) {
    folder.refuse_earlier_results();
    return named;
  }
  if (named_is_inside && !own->finished) {
    return named;
  }
  if (named) {  // as when a job with --resume is requeued
    log::info(
        "{} has a later checkpoint of its own, which takes the place of {}. To go back, add "
        "--fresh",
        folder.path().string(), options.resume);
  }
  return own;
}

void check_same_run(const SettingList& earlier, const SettingList& now,
                    const OutputFolder& folder) {
  std::map<std::string, std::array<std::string, 2>> values;
  for (const auto& [name, value] : earlier) {
    values[name][0] = value;
  }
  for (const auto& [name, value] : now) {
    values[name][1] = value;
  }
  std::string changes;
  for (const auto& [name, value] : values) {
    if (value[0] != value[1]) {
      changes += fmt::format("\n  {}: was {}; now {}", name, value[0].empty() ? "unset" : value[0],
                             value[1].empty() ? "unset" : value[1]);
    }
  }
  if (!changes.empty()) {
    throw AgreedError(fmt::format(
        "{0} holds the results of a run with other settings:{1}\n--fresh moves them aside and "
        "starts again. --finetune {2} with another -o starts from that model",
        folder.path().string(), changes, (folder / "nep.txt").string()));
  }
}

Checkpoint checkpoint_to_extend(const World& world, Checkpoint last, int last_epoch_before_decay,
                                const OutputFolder& folder) {
  const auto epochs_done = std::ssize(last.state.epochs);
  if (epochs_done < last_epoch_before_decay ||
      (epochs_done == last_epoch_before_decay && last.state.step_in_epoch == 0)) {
    last.state.schedule.stopped_early = false;
    return last;
  }
  Checkpoint before_decay;  // without a file, the run starts over
  world.agree([&] {
    if (fs::exists(folder / file_name::decay_checkpoint)) {
      before_decay = read_checkpoint(folder / file_name::decay_checkpoint);
    }
  });
  return before_decay;
}

}  // namespace nep
