#pragma once

#include "src/parallel/file_shard.hpp"

namespace nep {

struct SplitKey {
  std::uint64_t group;     // of the set of elements and the class of size
  std::uint64_t geometry;  // the same for duplicates

  static SplitKey of(const Frame& frame);
};

// Marks about `ratio` of each group's frames for validation. Duplicates stay together, and small
// groups stay in training.
std::vector<bool> choose_validation(const std::vector<SplitKey>& keys, double ratio,
                                    std::uint64_t seed);

}  // namespace nep
