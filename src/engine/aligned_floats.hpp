#pragma once

#include <algorithm>
#include <vector>

#include "kernels/shape.hpp"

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
      packs_.resize((count + lanes - 1) / lanes);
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
