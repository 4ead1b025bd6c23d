#include "src/prepare/validation_split.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "src/base/random.hpp"

namespace nep {

SplitKey SplitKey::of(const Frame& frame) {
  const ElementSet elements = frame.element_set();
  Random group{std::uint64_t(std::bit_width(unsigned(frame.atoms())))};
  for (int element = 1; element <= element_count; ++element) {
    if (elements[element]) {
      group.absorb(element);
    }
  }
  return {group.next(), frame.geometry_hash()};
}

std::vector<bool> choose_validation(const std::vector<SplitKey>& keys, double ratio,
                                    std::uint64_t seed) {
  constexpr std::ptrdiff_t smallest_group = 10;
  const auto place_of = [&](std::size_t i) {
    return std::pair(keys[i].group, mix_bits(keys[i].geometry ^ mix_bits(seed)));
  };
  std::vector<std::size_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, place_of);

  std::vector<bool> chosen(keys.size());
  double owed = 0;  // carries each group's rounding to the next
  for (auto group = order.begin(), end = group; group != order.end(); group = end) {
    end = std::find_if(group, order.end(),
                       [&](std::size_t i) { return keys[i].group != keys[*group].group; });
    if (end - group < smallest_group) {
      continue;
    }
    const double share = ratio * double(end - group);
    owed = std::clamp(owed, -1.0, 1.0) + share;
    for (auto first = group, last = group; first != end; first = last) {
      last =
          std::find_if(first, end, [&](std::size_t i) { return place_of(i) != place_of(*first); });
      if (last != end && double(last - first) < 2 * owed) {
        owed -= double(last - first);
        std::for_each(first, last, [&](std::size_t i) { chosen[i] = true; });
      }
    }
  }
  return chosen;
}

}  // namespace nep
