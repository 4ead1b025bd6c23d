#pragma once

#include "src/output/output_folder.hpp"
#include "src/prepare/inputs.hpp"

namespace nep {

// The frames that a run was given, as train.xyz and test.xyz in its folder. They stay true when the
// user's own files change, during the run or later. A file of the user's by such a name is left
// alone; the copy is then hidden, and lasts only as long as this object.
class FrameCopies {
 public:
  // Collective.
  FrameCopies(const World& world, const TrainOptions& options, const FramesRead& read,
              const OutputFolder& folder);
  FrameCopies(const FrameCopies&) = delete;
  FrameCopies& operator=(const FrameCopies&) = delete;
  ~FrameCopies();

  // Of Source::training or Source::test.
  const std::filesystem::path& path(Source source) const { return paths_.at(int(source)); }
  // The file that a frame's number and line refer to.
  const std::string& shown_name(Source source) const { return shown_.at(int(source)); }

 private:
  std::array<std::filesystem::path, 2> paths_;
  std::array<std::string, 2> shown_;
  std::vector<std::filesystem::path> to_remove_;
};

}  // namespace nep
