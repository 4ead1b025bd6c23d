// The comment line of extended XYZ, by the grammar of libAtoms.
#pragma once

#include <string_view>
#include <vector>

#include "src/base/error.hpp"

namespace nep {

struct KeyValue {
  std::string_view key;
  std::string_view value;  // without its quotes or brackets; empty for a bare flag
};

void parse_key_values(std::string_view line, const Place& place, std::vector<KeyValue>& pairs);

// The text of a string value, without its escapes; and such a text as a value in quotes.
std::string string_value(std::string_view value);
std::string quoted_value(std::string_view text);

// The items of a scalar or of an array in any style, row by row.
std::vector<std::string_view> value_items(std::string_view value);

}  // namespace nep
