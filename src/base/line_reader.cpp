#include "src/base/line_reader.hpp"

#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

namespace nep {
namespace {

constexpr std::size_t bytes_at_a_time = std::size_t(1) << 18;

}  // namespace

void LineReader::Close::operator()(gzFile_s* file) const { gzclose(file); }

LineReader::LineReader(std::string path, std::int64_t offset, std::int64_t lines_before)
    : path_(std::move(path)),
      file_(gzopen(path_.c_str(), "rb")),
      buffer_offset_(offset),
      line_(lines_before) {
  if (!file_) {
    Place{path_}.fail("cannot open the file: {}", std::strerror(errno));
  }
  if (offset > 0) {
    gzdirect(file_.get());  // once zlib knows that a file is plain, it seeks without reading
    if (gzseek(file_.get(), offset, SEEK_SET) != offset) {
      Place{path_}.fail("cannot seek in the file: {}", std::strerror(errno));
    }
  }
}

bool LineReader::refill() {
  if (begin_ > 0) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  }
  buffer_offset_ += std::int64_t(begin_);
  end_ -= begin_;
  begin_ = 0;
  buffer_.resize(std::max(buffer_.size(), end_ + bytes_at_a_time));
  const int count = gzread(file_.get(), buffer_.data() + end_, bytes_at_a_time);
  if (count <= 0) {
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status != Z_OK) {
      Place{path_, line_ + 1}.fail(
          "cannot read the file: {}",
          status == Z_ERRNO ? std::strerror(errno) : "its gzip data are damaged or cut off");
    }
    return false;
  }
  end_ += count;
  return true;
}

std::optional<std::string_view> LineReader::next() {
  const auto unread = [&] { return std::string_view(buffer_.data() + begin_, end_ - begin_); };
  std::size_t length = unread().find('\n');
  while (length == std::string_view::npos && unread().size() <= max_line_bytes && refill()) {
    length = unread().find('\n');
  }
  if (unread().empty()) {
    return std::nullopt;
  }
  std::string_view line = unread().substr(0, length);
  begin_ = std::min(end_, begin_ + line.size() + 1);
  ++line_;
  lacked_line_end_ = length == std::string_view::npos;
  if (line.size() > max_line_bytes) {
    place().fail("the line is longer than the limit of {} bytes", max_line_bytes);
  }
  if (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF")) {
    place().fail("the file is UTF-16 text; save it as UTF-8");
  }
  if (line.starts_with("\xEF\xBB\xBF")) {
    line.remove_prefix(3);
  }
  if (line.ends_with('\r')) {
    line.remove_suffix(1);
  }
  return line;
}

std::int64_t LineReader::size_of(const std::string& path) {
  LineReader reader(path);
  if (gzdirect(reader.file_.get()) != 0 && std::filesystem::is_regular_file(path)) {
    return std::int64_t(std::filesystem::file_size(path));
  }
  while (reader.next()) {
  }
  return reader.offset();
}

}  // namespace nep
