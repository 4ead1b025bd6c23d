// Plain values as bytes, for the way between ranks.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

namespace nep {

template <class Item>
void put_bytes(const Item* items, std::size_t count, std::string& bytes) {
  static_assert(std::is_trivially_copyable_v<Item>);
  bytes.append(reinterpret_cast<const char*>(items), count * sizeof(Item));
}

// Moves `bytes` on past them.
template <class Item>
void take_bytes(Item* items, std::size_t count, std::string_view& bytes) {
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(items), count * sizeof(Item)));
}

}  // namespace nep
