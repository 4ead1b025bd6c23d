#include "src/parallel/file_shard.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "src/base/log.hpp"
#include "src/base/text.hpp"
#include "src/model/nep_txt.hpp"

namespace nep {
namespace {

// Tells the first lines of frames without parsing them: such a line is a lone integer. So may a
// comment be, but a comment follows a lone integer, and a first line never does.
class FrameStarts {
 public:
  explicit FrameStarts(bool at_a_frame) : may_start_(at_a_frame) {}

  bool starts_frame(std::string_view line) {
    line = trim(line);
    if (line.empty()) {
      return false;
    }
    const bool is_integer = parse_integer(line).has_value();
    return std::exchange(may_start_, !is_integer) && is_integer;
  }

 private:
  bool may_start_;
};

// The offset of a frame soon after `offset`, or of the file's end.
std::int64_t frame_after(const std::string& path, std::int64_t offset) {
  LineReader lines(path, offset);
  lines.next();  // may be part of a line
  FrameStarts starts(false);
  while (true) {
    const std::int64_t start = lines.offset();
    const std::optional<std::string_view> line = lines.next();
    if (!line || starts.starts_frame(*line)) {
      return start;
    }
  }
}

// A fault met while looking for ranges is left to the parser, which knows its line number.
template <class Work>
void ignoring_faults(Work work) {
  try {
    work();
  } catch (const Error&) {
    return;
  }
}

}  // namespace

Model read_model(const World& world, const std::string& nep_txt) {
  Model model;
  world.agree([&] { model = read_nep_txt(nep_txt); });
  return model;
}

FileRange own_range(const World& world, const std::string& path) {
  world.agree([&] {
    const LineReader can_be_opened(path);
    if (!std::filesystem::is_regular_file(path)) {
      Place{path}.fail("this is not a regular file");
    }
  });
  FileRange range{path};
  if (world.size() == 1) {
    return range;
  }
  std::int64_t size = 0;
  if (world.is_root()) {
    ignoring_faults([&] { size = LineReader::size_of(path); });
  }
  size = world.reduced(World::Reduce::max, size);

  constexpr auto nowhere = std::numeric_limits<std::int64_t>::max();
  std::int64_t begin = world.is_root() ? 0 : nowhere;
  if (!world.is_root() && size > 0) {
    ignoring_faults([&] { begin = frame_after(path, size / world.size() * world.rank()); });
  }
  const std::vector<std::int64_t> begins = world.gather_items(std::vector{begin});
  for (int rank = world.rank() + 1; rank < world.size(); ++rank) {
    range.end = std::min(range.end, begins[rank]);
  }
  if (begin < range.end) {
    range.begin = begin;
  } else {
    range.end = 0;
  }

  std::int64_t lines = 0;
  std::int64_t frames = 0;
  if (range.end != nowhere) {  // nobody needs the last range's counts
    ignoring_faults([&] {
      LineReader reader(path, range.begin);
      FrameStarts starts(true);
      for (std::optional<std::string_view> line; reader.offset() < range.end;) {
        ++lines;
        if (!(line = reader.next())) {
          return;
        }
        frames += starts.starts_frame(*line) ? 1 : 0;
      }
    });
  }
  range.lines_before = world.sum_before(lines);
  range.frames_before = world.sum_before(frames);
  return range;
}

void judge_file(const World& world, const XyzReader& reader, Notes notes) {
  const XyzTally tally = world.sum_of(reader.tally());
  const std::string& path = reader.path();
  world.agree([&] {
    if (tally.frames == 0) {
      Place{path, 1}.fail("the file has no frames");
    }
    if (tally.with_virial == 0 && !reader.options().virial_key.empty() &&
        !reader.options().geometry_only) {
      Place{path}.fail("no frame has {}, which --virial-key names",
                       quote(reader.options().virial_key));
    }
    // A virial is a sum of forces times distances. Even at a terapascal it stays under this.
    if (tally.virial_sizes > 20 * tally.with_stress + 20 * tally.force_sizes) {
      Place{path}.fail(
          "the stress is implausible in eV/A^3: it gives virials of {:.0f} eV/atom, beside forces "
          "of {:.2g} eV/A. State its unit with --stress-unit eV/A^3, GPa or kbar (with VASP's "
          "sign)",
          tally.virial_sizes / tally.with_stress, tally.force_sizes / tally.with_stress);
    }
  });
  if (notes == Notes::quiet) {
    return;
  }
  if (tally.cut_line > 0) {
    log::warn(
        "{}:{:.0f}: the file may be cut off: its last line has no line end, and its last number "
        "has fewer digits than those above it",
        path, tally.cut_line);
  }
  if (tally.with_other_stress > 0) {
    log::info(
        "{}: in {:.0f} frames the stress is not -virial / volume, as in GPUMD's MD dumps. The "
        "virial is used",
        path, tally.with_other_stress);
  }
  if (tally.with_only_ref_keys > 0) {
    log::info("{}: {:.0f} frames have only REF_ labels, so those are used", path,
              tally.with_only_ref_keys);
  }
  if (tally.with_other_ref_values > 0) {
    log::warn(
        "{}: in {:.0f} frames the REF_ labels differ from the plain ones, which are used. "
        "--energy-key, --force-key and --virial-key choose others",
        path, tally.with_other_ref_values);
  }
  if (tally.with_asymmetric_virial > 0) {
    log::warn("{}: {:.0f} virial or stress tensors are asymmetric; their symmetric part is used",
              path, tally.with_asymmetric_virial);
  }
}

std::vector<Frame> read_shard(const World& world, const std::string& path,
                              const XyzOptions& options, double memory) {
  constexpr double sample_bytes = 1 << 22;  // of text, from which to judge the rest
  const FileRange range = own_range(world, path);
  XyzReader reader(range, options);
  std::vector<Frame> frames;
  world.agree([&] {
    const auto end = std::min(range.end, std::int64_t(std::filesystem::file_size(path)));
    double held = 0;
    while (std::optional<Frame> frame = reader.next()) {
      held += double(frame->bytes());
      const auto read = double(reader.offset() - range.begin);
      const double expected = held * std::max(1.0, double(end - range.begin) / read);
      if (held > memory || (read > sample_bytes && expected > 1.5 * memory)) {
        Place{path}.fail(
            "a rank's share of the frames needs about {}, but it has {}. Run on at "
            "least {:.0f} ranks with that much memory each",
            format_bytes(expected), format_bytes(memory),
            std::ceil(1.2 * world.size() * expected / memory));
      }
      frames.push_back(std::move(*frame));
    }
  });
  judge_file(world, reader, Notes::log);
  return frames;
}

std::vector<Frame> send_to_owners(const World& world, std::vector<Frame> frames,
                                  const std::vector<int>& owners) {
  NEP_ASSERT(owners.size() == frames.size());
  constexpr std::size_t round_bytes = std::size_t(8) << 20U;
  std::vector<Frame> owned;
  std::size_t next = 0;
  while (world.reduced(World::Reduce::max, std::int64_t(frames.size() - next)) > 0) {
    std::vector<std::string> parcels(world.size());
    for (std::size_t bytes = 0; next < frames.size() && bytes < round_bytes; ++next) {
      Frame frame = std::move(frames[next]);
      bytes += frame.bytes();
      if (owners[next] == world.rank()) {
        owned.push_back(std::move(frame));
      } else {
        pack_frame(frame, parcels[owners[next]]);
      }
    }
    const std::string received = world.exchange(parcels);
    for (std::string_view rest = received; !rest.empty();) {
      owned.push_back(unpack_frame(rest));
    }
  }
  return owned;
}

}  // namespace nep
