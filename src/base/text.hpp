// Words and numbers, as the input files write them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nep {

inline bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

std::string_view trim(std::string_view text);
std::vector<std::string_view> split_words(std::string_view text);
std::string lower_case(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);

// Reads the number that starts at `first`, and returns its end, or null. Takes a leading + and
// Fortran's D exponent. The result may be infinite or NaN.
const char* read_real(const char* first, const char* last, double& value);

// These take a whole word.
std::optional<double> parse_real(std::string_view word);
std::optional<std::int64_t> parse_integer(std::string_view word);

// A user's text for a message: in quotes, shortened, and with control characters escaped.
std::string quote(std::string_view text);

// With the replacement character for any bytes that are not UTF-8.
std::string valid_utf8(std::string text);

// The candidate that needs the fewest edits to become `word`.
std::string_view nearest_word(std::string_view word,
                              const std::vector<std::string_view>& candidates);

// "1 frame" or "2 frames".
std::string counted(std::int64_t count, std::string_view noun);
// Rounded for people: to three digits, but with all those before the point.
std::string three_digits(double value);
std::string two_digits(double value);  // of an estimate: 1602 is 1600
std::string format_duration(double seconds);
std::string format_bytes(double bytes);

}  // namespace nep
