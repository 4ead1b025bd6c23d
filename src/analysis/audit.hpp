// Checks of labelled frames that need no model, in time linear in the frames of each rank.
#pragma once

#include <span>

#include "src/analysis/clues.hpp"
#include "src/analysis/culprits.hpp"

namespace nep {

// Only doubles, so that ranks can sum them.
struct Composition {
  static constexpr int size_classes = 25;  // 1, 2, 3 to 4, 5 to 8 atoms, and so on

  double frames = 0, atoms = 0;
  double energies = 0, virials = 0;  // frames with that label
  ByElement element_atoms{}, element_frames{};
  std::array<double, size_classes> frames_by_size{};

  static std::string name_of_size(int size_class);
};

struct Audit {
  std::vector<std::pair<std::string, Composition>> sets;
  std::vector<std::pair<std::string, double>> shortest_distances;  // of the pairs that meet
  Findings findings;
};

// Collective. `frames` is this rank's share in any order: first `training` frames of the training
// set, and then the test set's. `files` names each Frame::source.
Audit audit_frames(const World& world, std::span<const Frame> frames, std::size_t training,
                   std::span<const FrameClues> clues, const std::vector<std::string>& files);

void log_audit(const Audit& audit);

}  // namespace nep
