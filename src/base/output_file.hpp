#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

namespace nep {

// A file that appears whole or not at all: it is written under a temporary name, which commit()
// renames and which is otherwise removed.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path, std::string_view suffix = ".partial");
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void append(std::string_view text);
  std::int64_t size() const { return size_; }

  // Copies what has been appended into another file, which exists, at `offset`.
  void copy_into(const std::filesystem::path& target, std::int64_t offset) const;

  // A durable file also survives a crash of the machine.
  enum class Durability { cached, on_disk };
  void commit(Durability durability = Durability::cached);

 private:
  std::filesystem::path path_, temporary_;
  int descriptor_;
  std::int64_t size_ = 0;
};

// Throws if an output is one of the inputs, by any name.
void refuse_to_overwrite(const std::vector<std::filesystem::path>& outputs,
                         const std::vector<std::filesystem::path>& inputs);

void write_file(const std::filesystem::path& path, std::string_view text,
                OutputFile::Durability durability = OutputFile::Durability::cached);

}  // namespace nep
