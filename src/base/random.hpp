// Seeded random numbers that are the same with every compiler, which the standard's
// distributions and std::shuffle are not.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>

namespace nep {

// SplitMix64's finalizer.
inline std::uint64_t mix_bits(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9U;
  x = (x ^ (x >> 27U)) * 0x94D049BB133111EBU;
  return x ^ (x >> 31U);
}

class Random {
 public:
  // Different lists of keys give unrelated streams.
  Random(std::initializer_list<std::uint64_t> keys) {
    for (const std::uint64_t key : keys) {
      absorb(key);
    }
  }

  void absorb(std::uint64_t key) { state_ = next() ^ key; }
  std::uint64_t next() { return mix_bits(state_ += 0x9E3779B97F4A7C15U); }
  double uniform(double low, double high) {
    return low + (high - low) * double(next() >> 11U) * 0x1p-53;
  }

  template <class Items>
  void shuffle(Items& items) {
    for (std::size_t count = items.size(); count > 1; --count) {
      std::swap(items[count - 1], items[next() % count]);
    }
  }

 private:
  std::uint64_t state_ = 0;
};

}  // namespace nep
