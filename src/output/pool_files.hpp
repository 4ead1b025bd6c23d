// What nep_explore writes: pool.xyz, and a row of pool.tsv for each of its frames.
#pragma once

#include "src/base/output_file.hpp"
#include "src/parallel/world.hpp"
#include "src/physics/dynamics.hpp"

namespace nep {

// Of one frame, or empty.
struct PoolRows {
  std::string xyz, table;
};

PoolRows pool_rows(const Frame& frame);
PoolRows pool_rows(std::int64_t run, const Trajectory& trajectory);

// Rank 0 writes them. Collective.
class PoolFiles {
 public:
  static std::vector<std::filesystem::path> paths_in(const std::filesystem::path& folder);

  PoolFiles(const World& world, const std::filesystem::path& folder);

  // In rank order.
  void append(const std::vector<PoolRows>& rows);
  void commit();
  std::int64_t frames() const { return frames_; }

 private:
  const World& world_;
  std::optional<OutputFile> xyz_, table_;
  std::int64_t frames_ = 0;
};

}  // namespace nep
