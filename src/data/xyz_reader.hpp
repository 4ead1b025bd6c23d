#pragma once

#include <limits>
#include <optional>

#include "src/base/line_reader.hpp"
#include "src/data/xyz_columns.hpp"
#include "src/data/xyz_header.hpp"

namespace nep {

inline constexpr std::int64_t max_frame_atoms = 10'000'000;

// The frames of a file whose first line starts in [begin, end).
struct FileRange {
  std::string path;
  std::int64_t begin = 0;
  std::int64_t end = std::numeric_limits<std::int64_t>::max();
  std::int64_t lines_before = 0;
  std::int64_t frames_before = 0;
};

// Reads extended XYZ, frame by frame.
class XyzReader {
 public:
  XyzReader(const FileRange& range, XyzOptions options);

  // `text`, if given, receives the frame's lines.
  std::optional<Frame> next(std::string* text = nullptr);

  const std::string& path() const { return path_; }
  std::int64_t offset() const { return lines_.offset(); }
  std::int64_t lines_read() const { return lines_.place().line; }  // with those before the range
  const XyzOptions& options() const { return options_; }
  const XyzTally& tally() const { return tally_; }

 private:
  std::optional<std::string_view> next_line(std::string* text);
  std::optional<Frame> read_frame(std::string* text);
  void watch_for_a_cut(std::string_view atom_line);
  void tally_stress(const Frame& frame);

  std::string path_;
  XyzOptions options_;
  XyzTally tally_;
  LineReader lines_;
  HeaderReader header_{options_, tally_};
  ColumnReader columns_{options_};
  bool starts_the_file_;
  std::int64_t end_;
  std::int64_t frames_;
  std::array<std::size_t, 4> recent_decimals_{};  // of the last numbers of frames' last lines
  std::size_t watched_lines_ = 0;
};

}  // namespace nep
