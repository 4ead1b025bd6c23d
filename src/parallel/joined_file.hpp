#pragma once

#include "src/base/output_file.hpp"
#include "src/parallel/world.hpp"

namespace nep {

// One file that holds each rank's text, in rank order. A rank collects its text in a file of its
// own, and copies it into place once all the sizes are known, so memory stays bounded.
class JoinedFile {
 public:
  JoinedFile(const World& world, const std::filesystem::path& path)
      : world_(world),
        joined_(path.string() + ".partial"),
        part_(path, world.is_root() ? ".partial" : fmt::format(".partial{}", world.rank())) {}

  void append(std::string_view text) { part_.append(text); }

  // Collective.
  void commit() {
    const std::int64_t offset = world_.sum_before(part_.size());
    world_.agree([&] {
      if (!world_.is_root()) {
        part_.copy_into(joined_, offset);
      }
    });
    world_.on_root([&] { part_.commit(); });
  }

 private:
  const World& world_;
  std::filesystem::path joined_;  // rank 0's part
  OutputFile part_;
};

}  // namespace nep
