#pragma once

#include "src/backend/shortest_distances.hpp"
#include "src/select/atom_batches.hpp"

namespace nep {

// What a pool's frames are compared with, besides the active set. The same on every rank.
class TrainingGeometries {
 public:
  // Reads the file. Collective.
  TrainingGeometries(const World& world, const Architecture& architecture, const FrameFile& file);

  // Of all the geometries, in any order.
  std::int64_t hash() const;
  bool contains(const Frame& frame) const;
  // Whether two atoms are much closer than any such pair in training, and than any bond of theirs.
  // Neither alone is a sign: new chemistry brings new bonds, and some sets are strongly compressed.
  bool is_collapsed(const Frame& frame, std::string_view file) const;

 private:
  ShortestDistances close_distances(const Frame& frame, std::string_view file) const;

  const Architecture& architecture_;
  std::vector<std::uint64_t> hashes_;  // ascending
  ShortestDistances shortest_;
};

}  // namespace nep
