#include "src/train/inputs.hpp"

#include <algorithm>

#include "src/base/log.hpp"
#include "src/config/model_settings.hpp"
#include "src/model/nep_txt.hpp"
#include "src/train/validation_split.hpp"

namespace nep {
namespace fs = std::filesystem;
namespace {

void find_test_file(TrainOptions& options) {
  const fs::path folder = fs::path(options.train_xyz).parent_path();
  for (const char* name : {"test.xyz", "test.xyz.gz"}) {
    std::error_code absent;
    const fs::path beside = folder / name;
    if (!options.test_xyz.empty() || !fs::exists(beside) ||
        fs::equivalent(beside, options.train_xyz, absent)) {
      continue;
    }
    if (options.valid_ratio) {
      log::info("{} is not used, since --valid-ratio is given", beside.string());
    } else {
      options.test_xyz = beside;
    }
  }
}

void read_parent(Settings& settings) {
  TrainOptions& options = settings.options;
  if (const KeywordLine* const line = settings.nep_in.find("fine_tune")) {
    if (options.finetune.empty()) {
      options.finetune = settings.nep_in.beside(line->word());
      if (!fs::exists(options.finetune)) {
        line->fail("the model to fine-tune, {}, does not exist", options.finetune);
      }
    }
    options.freeze_descriptor = options.freeze_descriptor || (line->count() == 3 && !line->flag(2));
  }
  if (options.finetune.empty()) {
    if (options.freeze_descriptor || !options.replay.empty()) {
      fail("--freeze-descriptor and --replay need a model to fine-tune");
    }
    return;
  }
  settings.parent = read_nep_txt(options.finetune);
  check_against_parent(settings.nep_in, settings.parent->architecture);
}

// Moves the frames that `is_chosen` picks to the end of `to`.
template <class Predicate>
void move_frames(std::vector<Frame>& from, std::vector<Frame>& to, Predicate is_chosen) {
  const auto chosen = std::stable_partition(from.begin(), from.end(), std::not_fn(is_chosen));
  std::move(chosen, from.end(), std::back_inserter(to));
  from.erase(chosen, from.end());
}

void split_off_validation(const World& world, const Settings& settings, Frames& frames) {
  std::vector<SplitKey> keys;
  std::ranges::transform(frames.training, std::back_inserter(keys), SplitKey::of);
  const double ratio = *settings.options.valid_ratio;
  frames.is_validation = choose_validation(world.gather_items(keys), ratio, settings.seed());
  const auto chosen = std::ranges::count(frames.is_validation, true);
  if (chosen == 0) {
    throw AgreedError(
        fmt::format("--valid-ratio {} leaves no frame for validation: frames of rare elements and "
                    "sizes stay in "
                    "training. Raise it, or name a test set with --test",
                    ratio));
  }
  log::info("Validation split: {} of {} frames", chosen, frames.is_validation.size());
  move_frames(frames.training, frames.test,
              [&](const Frame& frame) { return frames.is_validation[frame.number - 1]; });
}

ElementSet elements_in(const World& world, const std::vector<Frame>& frames) {
  std::vector<std::uint8_t> occurs(element_count + 1);
  for (const Frame& frame : frames) {
    for (const int element : frame.elements) {
      occurs[element] = 1;
    }
  }
  world.reduce_any(occurs);
  ElementSet set;
  for (int element = 1; element <= element_count; ++element) {
    set[element] = occurs[element] != 0;
  }
  return set;
}

// An element stays if the data train it, or if `type` asks to keep the parent's.
std::vector<int> choose_elements(const Settings& settings, const ElementSet& trained) {
  const bool listed = settings.nep_in.find("type") != nullptr;
  std::vector<int> kept;
  std::vector<int> left_out;
  for (const int element : settings.requested.elements) {
    const bool inherited = settings.parent && settings.parent->architecture.type_of(element) >= 0;
    (trained[element] || (listed && inherited) ? kept : left_out).push_back(element);
  }
  for (int element = 1; element <= element_count; ++element) {
    if (trained[element] && settings.requested.type_of(element) < 0) {
      kept.push_back(element);
    }
  }
  if (!left_out.empty()) {
    log::write(listed ? log::Level::warning : log::Level::info,
               fmt::format("no training frame holds {}, so nep.txt leaves {} out",
                           element_list(left_out), left_out.size() == 1 ? "it" : "them"));
  }
  return kept;
}

LabelCounts count_labels(const World& world, const std::vector<Frame>& frames) {
  LabelCounts counts;
  for (const Frame& frame : frames) {
    counts.add(frame);
  }
  return world.sum_of(counts);
}

std::string fingerprint(const World& world, const std::vector<Frame>& frames,
                        const LabelCounts& counts) {
  std::int64_t sum = 0;
  for (const Frame& frame : frames) {
    sum += std::int64_t(frame.content_hash() >> 32U);  // cannot overflow below 2^31 frames
  }
  return fmt::format("{:.0f} frames, {:.0f} atoms, checksum {:x}", counts.frames, counts.atoms,
                     world.reduced(World::Reduce::sum, sum));
}

}  // namespace

std::uint64_t Settings::seed() const {
  constexpr int default_seed = 1;
  return options.seed.value_or(nep_in.integer("seed").value_or(default_seed));
}

std::vector<fs::path> Settings::input_files() const {
  return {options.nep_in, options.train_xyz, options.test_xyz, options.replay, options.finetune};
}

NepIn read_nep_in(const World& world, const TrainOptions& options) {
  NepIn nep_in;
  world.agree([&] {
    if (!options.nep_in.empty()) {
      nep_in = NepIn(options.nep_in, options.dialect);
    }
  });
  if (!options.nep_in.empty()) {
    log::info("{}: {} dialect", options.nep_in, dialect_name(nep_in.dialect()));
  }
  if (const std::string note = nep_in.unused_note(); !note.empty()) {
    log::info("Unused, since this trainer has no such setting: {}", note);
  }
  return nep_in;
}

Settings read_settings(const World& world, const TrainOptions& options, NepIn nep_in) {
  Settings settings{options, std::move(nep_in), {}, {}};
  world.agree([&] {
    find_test_file(settings.options);
    read_parent(settings);
    const KeywordLine* const type = settings.nep_in.find("type");
    if (!settings.parent) {
      settings.requested = requested_architecture(settings.nep_in);
    } else if (type != nullptr) {
      settings.requested = settings.parent->architecture.for_elements(type->elements());
    } else {
      settings.requested = settings.parent->architecture;
    }
    force_weighting(settings.nep_in, settings.requested);  // fails before the data are read
  });
  return settings;
}

Frames read_frames(const World& world, const Settings& settings, double memory, PhaseTimes& times) {
  const TrainOptions& options = settings.options;
  Frames frames;
  XyzOptions& xyz = frames.xyz = options.xyz;
  xyz.labels_required = true;
  if (settings.nep_in.find("type") != nullptr) {
    xyz.elements = element_set(settings.requested.elements);
    xyz.elements_origin = fmt::format("the `type` line of {}", options.nep_in);
  }
  const auto read = [&](Source source) {
    std::vector<Frame> shard = times.time("parsing", [&] {
      return read_shard(world, settings.xyz_files()[int(source)], xyz, memory);
    });
    for (Frame& frame : shard) {
      frame.source = source;
      memory -= double(frame.bytes());
    }
    return shard;
  };

  frames.training = read(Source::training);
  if (options.valid_ratio) {
    split_off_validation(world, settings, frames);
  }
  if (!options.replay.empty()) {
    frames.held_back = read(Source::replay);
    move_frames(frames.held_back, frames.training,
                [](const Frame& frame) { return frame.number % 10 != 2; });
  }
  frames.trained_elements = elements_in(world, frames.training);
  frames.elements = choose_elements(settings, frames.trained_elements);
  xyz.elements = element_set(frames.elements);
  xyz.elements_origin = "any training frame, so the model cannot predict it";
  std::erase_if(frames.held_back,
                [&](const Frame& frame) { return (frame.element_set() & ~xyz.elements).any(); });
  if (!options.test_xyz.empty()) {
    frames.test = read(Source::test);
  }

  frames.training_counts = count_labels(world, frames.training);
  frames.test_counts = count_labels(world, frames.test);
  frames.fingerprints.emplace_back("training data",
                                   fingerprint(world, frames.training, frames.training_counts));
  if (frames.test_counts.frames > 0) {
    frames.fingerprints.emplace_back("test data",
                                     fingerprint(world, frames.test, frames.test_counts));
  }
  return frames;
}

}  // namespace nep
