#include "src/data/key_values.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "src/base/text.hpp"

namespace nep {
namespace {

constexpr auto none = std::string_view::npos;

std::string_view take(std::string_view& text, std::size_t count) {
  const std::string_view taken = text.substr(0, count);
  text.remove_prefix(taken.size());
  return taken;
}

void skip_blanks(std::string_view& text) {
  take(text, std::find_if_not(text.begin(), text.end(), is_blank) - text.begin());
}

// Where the quote that `text` opens with closes.
std::size_t closing_quote(std::string_view text) {
  for (std::size_t i = 1; i < text.size(); i += text[i] == '\\' ? 2 : 1) {
    if (text[i] == text[0]) {
      return i;
    }
  }
  return none;
}

std::size_t closing_bracket(std::string_view text) {
  const char closer = text[0] == '[' ? ']' : text[0] == '{' ? '}' : ')';
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      const std::size_t length = closing_quote(text.substr(i));
      if (length == none) {
        return none;
      }
      i += length;
    } else if (text[i] == text[0]) {
      ++depth;
    } else if (text[i] == closer && --depth == 0) {
      return i;
    }
  }
  return none;
}

std::string_view take_enclosed(std::string_view& text, std::size_t closer) {
  return take(text, closer + 1).substr(1, closer - 1);
}

std::string_view take_key(std::string_view& text) {
  if (const std::size_t closer = text[0] == '"' ? closing_quote(text) : none; closer != none) {
    return take_enclosed(text, closer);
  }
  const auto ends_key = [](char c) { return is_blank(c) || c == '='; };
  return take(text, std::find_if(text.begin(), text.end(), ends_key) - text.begin());
}

// `text` starts after the equals sign.
std::string_view take_value(std::string_view& text, std::string_view key, const Place& place) {
  const bool after_blank = !text.empty() && is_blank(text[0]);
  skip_blanks(text);
  if (text.empty()) {
    return {};
  }
  const bool quoted = text[0] == '"' || text[0] == '\'';
  if (quoted || text[0] == '[' || text[0] == '{' || text[0] == '(') {
    const std::size_t closer = quoted ? closing_quote(text) : closing_bracket(text);
    if (closer == none) {
      place.fail("a {} is not closed in the value of {}", quoted ? "quote" : "bracket", quote(key));
    }
    // A quote that runs into the next one would hide the keys between them.
    if (quoted && text[closer - 1] == '=' && closer + 1 < text.size() &&
        !is_blank(text[closer + 1])) {
      place.fail("a quote is not closed in the value of {}", quote(key));
    }
    return take_enclosed(text, closer);
  }
  if (after_blank) {  // in `a= b=1`, a has no value
    std::string_view ahead = text;
    take_key(ahead);
    skip_blanks(ahead);
    if (ahead.starts_with('=')) {
      return {};
    }
  }
  return take(text, std::find_if(text.begin(), text.end(), is_blank) - text.begin());
}

}  // namespace

void parse_key_values(std::string_view line, const Place& place, std::vector<KeyValue>& pairs) {
  pairs.clear();
  for (skip_blanks(line); !line.empty(); skip_blanks(line)) {
    KeyValue pair{take_key(line), {}};
    skip_blanks(line);
    if (line.starts_with('=')) {
      line.remove_prefix(1);
      pair.value = take_value(line, pair.key, place);
    }
    pairs.push_back(pair);
  }
}

std::string string_value(std::string_view value) {
  std::string text;
  for (std::size_t i = 0; i < value.size(); ++i) {
    const std::string_view two = value.substr(i, 2);
    text += value[two == R"(\")" || two == R"(\\)" ? ++i : i];
  }
  return text;
}

std::string quoted_value(std::string_view text) {
  std::ostringstream value;
  value << std::quoted(text);
  return std::move(value).str();
}

std::vector<std::string_view> value_items(std::string_view value) {
  if (value.starts_with("_JSON ")) {  // ASE's mark on nested arrays
    value.remove_prefix(6);
  }
  const auto separates = [](char c) { return is_blank(c) || c == ',' || c == '[' || c == ']'; };
  std::vector<std::string_view> items;
  items.reserve(9);
  while (true) {
    take(value, std::find_if_not(value.begin(), value.end(), separates) - value.begin());
    if (value.empty()) {
      return items;
    }
    items.push_back(
        take(value, std::find_if(value.begin(), value.end(), separates) - value.begin()));
  }
}

}  // namespace nep
