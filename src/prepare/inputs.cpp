#include "src/prepare/inputs.hpp"

#include <algorithm>

#include "src/base/log.hpp"
#include "src/prepare/validation_split.hpp"

namespace nep {
namespace {

// Moves the frames that `is_chosen` picks to the end of `to`.
template <class Predicate>
void move_frames(std::vector<Frame>& from, std::vector<Frame>& to, Predicate is_chosen) {
  const auto chosen = std::stable_partition(from.begin(), from.end(), std::not_fn(is_chosen));
  std::move(chosen, from.end(), std::back_inserter(to));
  from.erase(chosen, from.end());
}

void split_off_validation(const World& world, const Config& config, Frames& frames) {
  std::vector<SplitKey> keys;
  std::ranges::transform(frames.training, std::back_inserter(keys), SplitKey::of);
  const double ratio = *config.options.valid_ratio;
  frames.read.is_validation =
      choose_validation(world.gather_items(keys), ratio, config.request.seed);
  const auto chosen = std::ranges::count(frames.read.is_validation, true);
  if (chosen == 0) {
    throw AgreedError(
        fmt::format("--valid-ratio {} leaves no frame for validation: frames of rare elements and "
                    "sizes stay in "
                    "training. Raise it, or name a test set with --test",
                    ratio));
  }
  log::info("Validation split: {} of {} frames", chosen, frames.read.is_validation.size());
  move_frames(frames.training, frames.test,
              [&](const Frame& frame) { return frames.read.is_validation[frame.number - 1]; });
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
std::vector<int> choose_elements(const Config& config, const ElementSet& trained) {
  const bool listed = config.lists_elements;
  std::vector<int> kept;
  std::vector<int> left_out;
  for (const int element : config.architecture.elements) {
    const bool inherited = config.parent && config.parent->architecture.type_of(element) >= 0;
    (trained[element] || (listed && inherited) ? kept : left_out).push_back(element);
  }
  for (int element = 1; element <= element_count; ++element) {
    if (trained[element] && config.architecture.type_of(element) < 0) {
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

std::int64_t digest_over_ranks(const World& world, std::vector<Frame>& frames) {
  std::int64_t sum = 0;
  for (Frame& frame : frames) {
    sum += digest_of(frame);
  }
  return world.reduced(World::Reduce::sum, sum);
}

}  // namespace

std::int64_t digest_of(Frame& frame) {
  const FrameHeader header = frame;
  frame.number = 0;
  frame.source = Source::training;
  const std::uint64_t hash = frame.content_hash();
  static_cast<FrameHeader&>(frame) = header;
  return std::int64_t(hash >> 32U);
}

Frames read_frames(const World& world, const Config& config, double memory, PhaseTimes& times) {
  const TrainOptions& options = config.options;
  Frames frames;
  XyzOptions& xyz = frames.read.xyz = options.xyz;
  xyz.labels_required = true;
  if (config.lists_elements) {
    xyz.elements = element_set(config.architecture.elements);
    xyz.elements_origin = fmt::format("the `type` line of {}", options.nep_in);
  }
  const auto read = [&](Source source) {
    std::vector<Frame> shard = times.time(
        "parsing", [&] { return read_shard(world, config.xyz_files()[int(source)], xyz, memory); });
    for (Frame& frame : shard) {
      frame.source = source;
      memory -= double(frame.bytes());
    }
    return shard;
  };

  frames.training = read(Source::training);
  if (options.valid_ratio) {
    split_off_validation(world, config, frames);
  }
  frames.read.training_digest = digest_over_ranks(world, frames.training);
  if (!options.replay.empty()) {
    frames.unreplayed = read(Source::replay);
    move_frames(frames.unreplayed, frames.training,
                [](const Frame& frame) { return frame.number % 10 != 2; });
  }
  frames.trained_elements = elements_in(world, frames.training);
  frames.elements = choose_elements(config, frames.trained_elements);
  xyz.elements = element_set(frames.elements);
  xyz.elements_origin = "any training frame, so the model cannot predict it";
  std::erase_if(frames.unreplayed,
                [&](const Frame& frame) { return (frame.element_set() & ~xyz.elements).any(); });
  if (!options.test_xyz.empty()) {
    frames.test = read(Source::test);
  }

  frames.training_counts = count_labels(world, frames.training);
  frames.test_counts = count_labels(world, frames.test);
  frames.read.test_digest = digest_over_ranks(world, frames.test);
  return frames;
}

RunSettings resolve_settings(const World& world, const Device& device, const Config& config,
                             const Frames& frames, std::optional<int> kept_batch) {
  const LabelCounts& training = frames.training_counts;
  RunSettings settings{config.request, {}, {}, {}};
  world.agree([&] { settings.architecture = config.architecture.for_elements(frames.elements); });
  settings.recipe = make_recipe(config.request, settings.architecture, frames.problem_size(),
                                {world.size(), device.is_gpu()}, kept_batch);
  settings.inputs.emplace_back("training data", fingerprint(world, frames.training, training));
  if (frames.test_counts.frames > 0) {
    settings.inputs.emplace_back("test data", fingerprint(world, frames.test, frames.test_counts));
  }
  if (config.parent) {
    settings.inputs.emplace_back("model to fine-tune",
                                 fmt::format("checksum {:x}", checksum(*config.parent)));
  }
  return settings;
}

}  // namespace nep
