#include "src/data/xyz_reader.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "src/base/text.hpp"
#include "src/data/other_formats.hpp"

namespace nep {
namespace {

int parse_atom_count(std::string_view line, const Place& place) {
  const std::optional<std::int64_t> count = parse_integer(line);
  if (!count) {
    if (line.starts_with("<<<<<<<") || line.starts_with("=======") || line.starts_with(">>>>>>>")) {
      place.fail("expected an atom count, but found a merge conflict marker");
    }
    if (line.find('\r') != std::string_view::npos) {
      place.fail("lines end in a lone carriage return; save the file with Unix line ends");
    }
    place.fail("expected an atom count, but found {}{}", quote(line),
               place.frame > 1 ? "; is the count of the frame before too small?" : "");
  }
  if (*count < 1 || *count > max_frame_atoms) {
    place.fail("the atom count is {}; it must be from 1 to {}", *count, max_frame_atoms);
  }
  return int(*count);
}

// The characters from the point of a line's last number on; 0 if it has none.
std::size_t last_decimals(std::string_view line) {
  line = trim(line);
  const std::size_t point = line.find_last_of(". \t");
  return point != std::string_view::npos && line[point] == '.' ? line.size() - point : 0;
}

}  // namespace

XyzReader::XyzReader(const FileRange& range, XyzOptions options)
    : path_(range.path),
      options_(std::move(options)),
      lines_(range.path, range.begin, range.lines_before),
      starts_the_file_(range.begin == 0),
      end_(range.end),
      frames_(range.frames_before) {}

std::optional<std::string_view> XyzReader::next_line(std::string* text) {
  const std::optional<std::string_view> line = lines_.next();
  if (line && text != nullptr) {
    text->append(*line).push_back('\n');
  }
  return line;
}

std::optional<Frame> XyzReader::next(std::string* text) {
  try {
    return read_frame(text);
  } catch (const Error&) {
    if (starts_the_file_ && frames_ == 1) {
      refuse_other_formats(path_);
    }
    throw;
  }
}

// A copy that broke off inside the last number leaves a valid file, but one without a line end, and
// with fewer digits than the lines before.
void XyzReader::watch_for_a_cut(std::string_view atom_line) {
  const std::size_t decimals = last_decimals(atom_line);
  if (lines_.lacked_line_end() && watched_lines_ > 0 && !is_blank(atom_line.back())) {
    const auto [fewest, most] = std::ranges::minmax(
        std::span(recent_decimals_).first(std::min(watched_lines_, recent_decimals_.size())));
    if (decimals < (fewest == most ? fewest : fewest / 2)) {
      tally_.cut_line = double(lines_.place().line);
    }
  }
  recent_decimals_[watched_lines_++ % recent_decimals_.size()] = decimals;
}

std::optional<Frame> XyzReader::read_frame(std::string* text) {
  std::optional<std::string_view> line;
  do {
    if (text != nullptr) {
      text->clear();
    }
    if (lines_.offset() >= end_ || !(line = next_line(text))) {
      return std::nullopt;
    }
  } while (trim(*line).empty());

  Frame frame;
  frame.number = ++frames_;
  frame.line = lines_.place().line;
  const Place count_place{path_, frame.line, frame.number};
  const int atoms = parse_atom_count(trim(*line), count_place);
  const auto line_of_frame = [&] {
    line = next_line(text);
    if (!line) {
      count_place.fail("the file ends after {} of {} atoms", frame.atoms(), atoms);
    }
    return *line;
  };

  header_.read(line_of_frame(), frame.header_place(path_), atoms, frame);
  columns_.lay_out(header_.properties(), frame.header_place(path_));
  const std::size_t expected = std::min(atoms, 1 << 20);  // a wrong count must not fill memory
  frame.elements.reserve(expected);
  frame.positions.reserve(expected);
  frame.forces.reserve(columns_.has_forces() ? expected : 0);
  for (int i = 0; i < atoms; ++i) {
    columns_.read(line_of_frame(), {path_, frame.atom_line(i), frame.number}, frame);
    if (atoms - i <= std::ssize(recent_decimals_) + 1) {
      watch_for_a_cut(*line);
    }
  }
  tally_.frames += 1;
  if (frame.has_virial && header_.virial_is_from_stress() &&
      options_.stress_unit == StressUnit::unstated) {
    tally_stress(frame);
  }
  return frame;
}

void XyzReader::tally_stress(const Frame& frame) {
  double virial_squares = 0;
  for (const double component : frame.virial) {
    virial_squares += component * component;
  }
  double force_squares = 0;
  for (const Vector& f : frame.forces) {
    force_squares += f[0] * f[0] + f[1] * f[1] + f[2] * f[2];
  }
  tally_.with_stress += 1;
  tally_.virial_sizes += std::sqrt(virial_squares / 6) / frame.atoms();
  tally_.force_sizes += std::sqrt(force_squares / (3.0 * frame.atoms()));
}

}  // namespace nep
