#pragma once

#include "src/select/active_set.hpp"

namespace nep {

std::string encode_active_set(const ActiveSet& set);
// `file` is for messages.
ActiveSet decode_active_set(std::string_view bytes, std::string_view file);

}  // namespace nep
