#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "src/base/error.hpp"

struct gzFile_s;

namespace nep {

// Reads a plain or gzip text file line by line, in bounded memory. Offsets count uncompressed
// bytes.
class LineReader {
 public:
  static constexpr std::size_t max_line_bytes = std::size_t(1) << 20;

  // `lines_before` is the number of lines that end before `offset`.
  explicit LineReader(std::string path, std::int64_t offset = 0, std::int64_t lines_before = 0);

  // The next line without its end or a byte order mark. It is valid until the next call.
  std::optional<std::string_view> next();

  // Where the line that next() will return starts.
  std::int64_t offset() const { return buffer_offset_ + std::int64_t(begin_); }
  // Of the line that next() returned last.
  Place place() const { return {path_, line_}; }
  bool lacked_line_end() const { return lacked_line_end_; }

  // Goes through a gzip file to the end.
  static std::int64_t size_of(const std::string& path);

 private:
  struct Close {
    void operator()(gzFile_s* file) const;
  };

  bool refill();

  std::string path_;
  std::unique_ptr<gzFile_s, Close> file_;
  std::vector<char> buffer_;
  std::size_t begin_ = 0, end_ = 0;  // the unread part of the buffer
  std::int64_t buffer_offset_;
  std::int64_t line_;
  bool lacked_line_end_ = false;
};

}  // namespace nep
