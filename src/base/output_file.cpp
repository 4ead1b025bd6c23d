#include "src/base/output_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "src/base/error.hpp"

namespace nep {
namespace {

template <class Result>
Result checked(Result result, const std::filesystem::path& path) {
  if (result < 0) {
    fail("{}: cannot write the file: {}", path.string(), std::strerror(errno));
  }
  return result;
}

void write_at(int descriptor, std::string_view text, std::int64_t offset,
              const std::filesystem::path& path) {
  while (!text.empty()) {
    const ssize_t count = checked(pwrite(descriptor, text.data(), text.size(), offset), path);
    text.remove_prefix(count);
    offset += count;
  }
}

}  // namespace

OutputFile::OutputFile(std::filesystem::path path, std::string_view suffix)
    : path_(std::move(path)),
      temporary_(path_.string().append(suffix)),
      descriptor_(
          checked(open(temporary_.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), path_)) {}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) {
    close(descriptor_);
  }
  unlink(temporary_.c_str());
}

void OutputFile::append(std::string_view text) {
  write_at(descriptor_, text, size_, path_);
  size_ += std::int64_t(text.size());
}

void OutputFile::copy_into(const std::filesystem::path& target, std::int64_t offset) const {
  const int out = checked(open(target.c_str(), O_WRONLY | O_CLOEXEC), path_);
  std::vector<char> buffer(std::size_t(1) << 20);
  try {
    for (std::int64_t done = 0; done < size_;) {
      const ssize_t count = checked(pread(descriptor_, buffer.data(), buffer.size(), done), path_);
      if (count == 0) {
        fail("{}: another process shortened the file", temporary_.string());
      }
      write_at(out, {buffer.data(), std::size_t(count)}, offset + done, path_);
      done += count;
    }
  } catch (const Error&) {
    close(out);
    throw;
  }
  checked(close(out), path_);
}

void OutputFile::commit(Durability durability) {
  if (durability == Durability::on_disk) {
    checked(fsync(descriptor_), path_);
  }
  checked(close(std::exchange(descriptor_, -1)), path_);
  checked(rename(temporary_.c_str(), path_.c_str()), path_);
}

void refuse_to_overwrite(const std::vector<std::filesystem::path>& outputs,
                         const std::vector<std::filesystem::path>& inputs) {
  for (const std::filesystem::path& output : outputs) {
    for (const std::filesystem::path& input : inputs) {
      if (std::error_code absent; std::filesystem::equivalent(output, input, absent)) {
        fail("{} is an input, and would be overwritten; choose another folder with -o",
             output.string());
      }
    }
  }
}

void write_file(const std::filesystem::path& path, std::string_view text,
                OutputFile::Durability durability) {
  OutputFile file(path);
  file.append(text);
  file.commit(durability);
}

}  // namespace nep
