#include "src/base/text.hpp"

#include <fast_float/fast_float.h>
#include <nlohmann/json.hpp>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

namespace nep {
namespace {

char lower(char c) { return c >= 'A' && c <= 'Z' ? char(c - 'A' + 'a') : c; }

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, diagonal + 1});
    }
  }
  return row.back();
}

const char* skip_plus(const char* first, const char* last) {
  return last - first > 1 && first[0] == '+' && first[1] != '-' ? first + 1 : first;
}

// `exponent` points at a D.
__attribute__((noinline)) const char* read_fortran_real(const char* first, const char* exponent,
                                                        const char* last, double& value) {
  std::string word(first, std::find_if(exponent, last, is_blank));
  word[exponent - first] = 'e';
  return first +
         (fast_float::from_chars(word.data(), word.data() + word.size(), value).ptr - word.data());
}

}  // namespace

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) {
    text.remove_prefix(1);
  }
  while (!text.empty() && is_blank(text.back())) {
    text.remove_suffix(1);
  }
  return text;
}

std::vector<std::string_view> split_words(std::string_view text) {
  std::vector<std::string_view> words;
  for (text = trim(text); !text.empty(); text = trim(text.substr(words.back().size()))) {
    words.push_back(
        text.substr(0, std::find_if(text.begin(), text.end(), is_blank) - text.begin()));
  }
  return words;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  std::transform(result.begin(), result.end(), result.begin(), lower);
  return result;
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](char x, char y) { return lower(x) == lower(y); });
}

__attribute__((flatten)) const char* read_real(const char* first, const char* last, double& value) {
  first = skip_plus(first, last);
  const auto [end, error] = fast_float::from_chars(first, last, value);
  if (error == std::errc::invalid_argument) {
    return nullptr;
  }
  if (end == last || lower(*end) != 'd') {
    return end;
  }
  return read_fortran_real(first, end, last, value);
}

std::optional<double> parse_real(std::string_view word) {
  double value = 0;
  const char* const last = word.data() + word.size();
  if (word.empty() || read_real(word.data(), last, value) != last) {
    return std::nullopt;
  }
  return value;
}

std::optional<std::int64_t> parse_integer(std::string_view word) {
  std::int64_t value = 0;
  const char* const last = word.data() + word.size();
  const auto [end, error] = std::from_chars(skip_plus(word.data(), last), last, value);
  if (error != std::errc() || end != last) {
    return std::nullopt;
  }
  return value;
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 40;
  std::string result = "'";
  for (const char c : text.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    result += byte < ' ' || byte > '~' ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return result + (text.size() > longest ? "...'" : "'");
}

std::string valid_utf8(std::string text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c <= '~'; })) {
    return text;
  }
  using nlohmann::json;
  return json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace));
}

std::string_view nearest_word(std::string_view word,
                              const std::vector<std::string_view>& candidates) {
  word = word.substr(0, 100);
  return *std::min_element(candidates.begin(), candidates.end(), [&](auto a, auto b) {
    return edit_distance(word, a) < edit_distance(word, b);
  });
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string three_digits(double value) {
  return std::abs(value) >= 99.95 && std::abs(value) < 1e7 ? fmt::format("{:.0f}", value)
                                                           : fmt::format("{:#.3g}", value);
}

std::string two_digits(double value) {
  return fmt::format("{:g}", parse_real(fmt::format("{:.2g}", value)).value_or(value));
}

std::string format_duration(double seconds) {
  if (seconds < 60) {
    return fmt::format("{:.1f} s", seconds);
  }
  const auto whole = std::llround(seconds);
  return whole < 3600 ? fmt::format("{} min {:02} s", whole / 60, whole % 60)
                      : fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

std::string format_bytes(double bytes) {
  const double mebibytes = bytes / (1 << 20);
  return mebibytes < 1024 ? fmt::format("{:.1f} MiB", mebibytes)
                          : fmt::format("{:.2f} GiB", mebibytes / 1024);
}

}  // namespace nep
