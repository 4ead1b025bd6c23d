#pragma once

#include <cmath>
#include <span>

#include "src/backend/prepared_frame.hpp"

namespace nep {

// The shortest distance of each pair of types, in angstrom. Infinite for a pair that was not seen.
class ShortestDistances {
 public:
  explicit ShortestDistances(int types = 0)
      : types_(types), squared_(std::size_t(types) * types, INFINITY) {}

  void add(int t, int u, const Vec3<float>& d) {
    NEP_ASSERT(t < types_ && u < types_);
    double& shortest = squared_[t * types_ + u];
    shortest = std::min<double>(shortest, dot(d, d));
  }

  // Takes the first `pairs` of the frame's pairs.
  void add(const PreparedFrame& frame, std::size_t pairs) {
    NEP_ASSERT(pairs <= frame.pairs.size());
    for (const Pair& pair : std::span(frame.pairs).first(pairs)) {
      add(frame.type_of(pair.i), frame.type_of(pair.j), pair.d);
    }
  }

  void add(const ShortestDistances& other) {
    std::ranges::transform(squared_, other.squared_, squared_.begin(), std::ranges::min);
  }
  // Their minimum over ranks joins the ranks' distances.
  std::span<double> squares() { return squared_; }

  double between(int t, int u) const {
    return std::sqrt(std::min(squared_[t * types_ + u], squared_[u * types_ + t]));
  }

 private:
  int types_;
  std::vector<double> squared_;  // [t][u], for the pairs listed in that direction
};

}  // namespace nep
