#pragma once

#include "src/select/atom_batches.hpp"
#include "src/select/grader.hpp"

namespace nep {

inline constexpr std::size_t default_sample_atoms = 32768;

// The same on every rank.
struct ActiveSet {
  std::uint64_t model_hash = 0;
  std::int64_t frames_hash = 0;  // TrainingGeometries::hash(), which the caller adds
  std::size_t sample_atoms = default_sample_atoms;
  std::vector<ActiveAtoms> by_type;
};

std::uint64_t hash_of(const Model& model);

// Collective. An element's space comes from at most `sample_atoms` of its atoms. If it has more,
// the file is read again until none of them is outside the set.
ActiveSet build_active_set(const World& world, const Device& device, const Model& model,
                           const std::vector<Grader>& graders, const FrameFile& file,
                           std::size_t sample_atoms);

}  // namespace nep
