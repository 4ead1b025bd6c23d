#pragma once

#include <algorithm>
#include <vector>

#include "kernels/shape.hpp"
#include "src/base/host_memory.hpp"

namespace nep {

// An array of floats that starts on a pack's boundary, and as zeros.
class AlignedFloats {
 public:
  AlignedFloats() = default;
  explicit AlignedFloats(std::size_t count) { grow_to(count); }
  explicit AlignedFloats(const std::vector<float>& values) : AlignedFloats(values.size()) {
    std::ranges::copy(values, data());
  }

  // Keeps the present values, and returns data().
  float* grow_to(std::size_t count) {
    if (count > size()) {
      const std::size_t packs = (count + lanes - 1) / lanes;
      if (packs > packs_.capacity()) {
        packs_.reserve(std::max(packs, 2 * packs_.size()));
        ask_for_huge_pages(packs_.data(), packs * sizeof(Pack));
      }
      packs_.resize(packs);
    }
    return data();
  }

  std::size_t size() const { return packs_.size() * lanes; }
  float* data() { return reinterpret_cast<float*>(packs_.data()); }
  const float* data() const { return reinterpret_cast<const float*>(packs_.data()); }
  std::vector<float> to_vector() const { return {data(), data() + size()}; }

 private:
  struct alignas(lanes * sizeof(float)) Pack {
    float lane[lanes];
  };

  std::vector<Pack> packs_;
};

}  // namespace nep
