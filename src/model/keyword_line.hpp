#pragma once

#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "src/base/error.hpp"
#include "src/model/architecture.hpp"

namespace nep {

// A keyword and its values: a line of nep.in or of nep.txt's header. Values count from 0. Every
// accessor checks what it returns, and fails with the line's place.
class KeywordLine {
 public:
  // A # starts a comment.
  KeywordLine(std::string_view text, const Place& place);

  // In lower case; empty for a blank line.
  const std::string& keyword() const { return keyword_; }
  int count() const { return int(values_.size()); }
  Place place() const { return {file_, line_}; }

  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> cause, Args&&... args) const {
    place().fail(cause, std::forward<Args>(args)...);
  }

  const KeywordLine& expect(int fewest, int most) const;
  const KeywordLine& single() const { return expect(1, 1); }

  const std::string& word(int index = 0) const;
  double real(int index, double low, double high = 1e30) const;
  double positive(int index = 0) const;
  int integer(int index, int low, int high = std::numeric_limits<int>::max()) const;
  bool flag(int index = 0) const { return integer(index, 0) != 0; }

  // The lines that both files have.
  std::vector<int> elements() const;
  std::vector<Cutoff> cutoffs(int pairs, int types) const;
  std::pair<int, int> counts(int most) const;  // two highest indices, each plus 1
  std::pair<int, unsigned> l_max_and_extras() const;
  int neurons(int most) const;

 private:
  std::string keyword_;
  std::vector<std::string> values_;
  std::string file_;
  std::int64_t line_;
};

}  // namespace nep
