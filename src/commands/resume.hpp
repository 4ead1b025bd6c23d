// Whether and where an earlier run goes on.
#pragma once

#include "src/output/output_folder.hpp"
#include "src/prepare/inputs.hpp"

namespace nep {

struct Start {
  Checkpoint checkpoint;  // with this run's settings; its progress has not begun in a new run
  bool clears_folder = false;
  bool is_finished = false;           // in this folder, so there is nothing to do
  std::optional<int> earlier_epochs;  // of the finished run in this folder that this one extends
};

// Collective.
class Resumer {
 public:
  // Fails on a folder or a named checkpoint that cannot be used, before any frame is read.
  Resumer(const World& world, const Device& device, const Config& config,
          const OutputFolder& folder);

  // Fails, and says what changed, if the checkpoint belongs to another run.
  Start start_for(const Frames& frames) const;

 private:
  struct Found {
    Checkpoint checkpoint;
    bool is_in_folder;
  };

  Found named() const;
  std::optional<Found> own() const;
  std::optional<Found> earlier_run() const;
  RunSettings settings_to_resume(const Frames& frames, const RunSettings& earlier) const;
  Start go_on_from(const Found& found, RunSettings settings) const;

  const World& world_;
  const Device& device_;
  const Config& config_;
  const OutputFolder& folder_;
  Origin origin_;
  std::optional<Found> earlier_;
};

}  // namespace nep
