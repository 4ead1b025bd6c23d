#pragma once

#include <cstdint>
#include <string>

#include "src/select/dense.hpp"

namespace nep {

// The descriptors of at most `limit` atoms: those of a stream with the highest priorities.
class AtomShortlist {
 public:
  struct Key {
    float priority;
    int atom;
    std::int64_t frame;

    bool precedes(const Key& other) const {
      return std::tuple(other.priority, frame, atom) <
             std::tuple(priority, other.frame, other.atom);
    }
  };

  AtomShortlist(int width, std::size_t limit) : width_(width), limit_(limit) {}

  void add(const Key& key, const float* descriptors);
  // For the way between ranks. unpack() adds the atoms of one pack().
  void pack(std::string& bytes);
  void unpack(std::string_view& bytes);

  // Highest priority first, so the result does not depend on the order of adding.
  Eigen::Map<const Floats> sorted();

 private:
  int width_;
  std::size_t limit_;
  std::vector<Key> keys_;
  std::vector<float> descriptors_;
  float least_priority_ = -INFINITY;  // that still has a chance
};

}  // namespace nep
