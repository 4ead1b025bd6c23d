#include "src/output/frame_copies.hpp"

#include "src/base/log.hpp"
#include "src/parallel/file_shard.hpp"
#include "src/parallel/joined_file.hpp"

namespace nep {
namespace fs = std::filesystem;
namespace {

bool holds_frames(const World& world, const fs::path& file, const XyzOptions& options,
                  std::int64_t digest) {
  std::int64_t sum = 0;
  try {
    XyzReader reader(own_range(world, file), options);
    world.agree([&] {
      while (std::optional<Frame> frame = reader.next()) {
        sum += digest_of(*frame);
      }
    });
  } catch (const AgreedError&) {
    return false;
  }
  return world.reduced(World::Reduce::sum, sum) == digest;
}

// Each frame keeps its line, unless frames before it are left out. Returns the sum of the digests.
std::int64_t copy_frames(const World& world, const std::string& from, const XyzOptions& options,
                         const std::function<bool(const Frame&)>& is_wanted, JoinedFile& to) {
  constexpr std::size_t write_bytes = std::size_t(1) << 20U;
  const FileRange range = own_range(world, from);
  XyzReader reader(range, options);
  std::int64_t sum = 0;
  world.agree([&] {
    std::int64_t next_line = range.lines_before + 1;
    std::string text;
    std::string pending;
    while (std::optional<Frame> frame = reader.next(&text)) {
      if (is_wanted(*frame)) {
        pending.append(frame->line - next_line, '\n').append(text);
        sum += digest_of(*frame);
      }
      next_line = frame->atom_line(frame->atoms());
      if (pending.size() > write_bytes) {
        to.append(std::exchange(pending, {}));
      }
    }
    to.append(pending.append(range.end < FileRange().end
                                 ? std::max<std::int64_t>(0, reader.lines_read() + 1 - next_line)
                                 : 0,
                             '\n'));
  });
  return world.reduced(World::Reduce::sum, sum);
}

bool is_true_on_root(const World& world, const std::function<bool()>& question) {
  bool answer = false;
  world.on_root([&] { answer = question(); });
  return world.reduced<std::int64_t>(World::Reduce::max, answer ? 1 : 0) > 0;
}

}  // namespace

FrameCopies::FrameCopies(const World& world, const TrainOptions& options, const FramesRead& read,
                         const OutputFolder& folder) {
  const bool is_split = options.valid_ratio.has_value();
  for (const Source source : {Source::training, Source::test}) {
    const bool is_test = source == Source::test;
    const std::string& input = is_test && !is_split ? options.test_xyz : options.train_xyz;
    if (input.empty()) {
      continue;
    }
    const std::string name = is_test ? "test.xyz" : "train.xyz";
    const std::int64_t digest = is_test ? read.test_digest : read.training_digest;
    fs::path& copy = paths_.at(int(source)) = folder / name;
    const bool is_input = is_true_on_root(world, [&] { return folder.is_input(copy); });
    // A link is one that release 0.1.0 left.
    const bool is_taken = is_input || is_true_on_root(world, [&] {
                            return fs::exists(copy) && !fs::is_symlink(copy);
                          });
    const bool is_there = is_taken && !is_input && holds_frames(world, copy, read.xyz, digest);
    if (is_taken && !is_there) {
      if (!is_input) {
        log::warn("{} is not this run's, and is left as it is. The .out files do not belong to it",
                  copy.string());
      }
      copy = folder / fmt::format(".{}", name);
      if (world.is_root()) {
        to_remove_.push_back(copy);
      }
    }
    shown_.at(int(source)) = is_split ? copy.string() : input;
    if (is_there) {
      continue;
    }
    std::optional<JoinedFile> file;
    world.agree([&] { file.emplace(world, copy); });
    const auto is_wanted = [&](const Frame& frame) {
      return !is_split || (frame.number <= std::ssize(read.is_validation) &&
                           read.is_validation[frame.number - 1]) == is_test;
    };
    if (copy_frames(world, input, read.xyz, is_wanted, *file) != digest) {
      throw AgreedError(
          fmt::format("{} changed while it was being read; run again once it is complete", input));
    }
    file->commit();
  }
}

FrameCopies::~FrameCopies() {
  for (const fs::path& file : to_remove_) {
    std::error_code ignored;
    fs::remove(file, ignored);
  }
}

}  // namespace nep
