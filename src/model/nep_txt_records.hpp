#pragma once

#include <map>

#include "src/model/keyword_line.hpp"

namespace nep {

// The syntax of nep.txt: a first line, named fields of one line each, and numbers. In format 1 the
// numbers are in named blocks; before it they are one block, whose name here is empty. The reader
// takes out what it knows, and what is left is a fault.
class NepTxtRecords {
 public:
  explicit NepTxtRecords(std::string path);

  const KeywordLine& first_line() const { return *first_line_; }

  std::optional<KeywordLine> take_optional_field(const std::string& name);
  KeywordLine take_field(const std::string& name);
  std::size_t block_size(const std::string& name) const;
  std::vector<double> take_block(const std::string& name, std::size_t size);
  void refuse_the_rest() const;

 private:
  struct Block {
    std::int64_t last_line = 0;
    std::vector<double> numbers;
  };

  void add_field(const KeywordLine& line);

  std::string path_;
  std::optional<KeywordLine> first_line_;
  std::map<std::string, KeywordLine> fields_;
  std::map<std::string, Block> blocks_;
};

}  // namespace nep
