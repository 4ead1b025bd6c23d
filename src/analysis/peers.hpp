// A label is certainly wrong only if frames that are much like its own contradict it. Such peers
// have the same composition, and about the same crowding and number of neighbours. Dimers, sheets
// and expanded cells are then not held against bulk frames.
#pragma once

#include "src/analysis/clues.hpp"
#include "src/analysis/culprits.hpp"

namespace nep {

class Peers {
 public:
  // Collective. The results do not depend on how the ranks share the frames.
  Peers(const World& world, std::span<const CheckedFrame> frames);

  // This rank's part of them.
  std::vector<Culprits::Culprit> outlying_energies() const;
  Culprits negated_forces() const;

  // For each of the commonest compositions, the numbers of a few dozen small frames of nearly equal
  // volume for an atom, in order of that. Collective.
  std::vector<std::vector<std::int64_t>> typical_series() const;

 private:
  struct Record {
    std::uint64_t group;  // of the composition
    FrameId id;
    int atoms;
    double energy;  // eV/atom; NaN if it does not count
    double volume;  // of an atom
    FrameClues clues;
    LabelSizes sizes;
  };

  std::vector<const Record*> peers_of(std::size_t record) const;
  static std::vector<std::int64_t> series_from(std::vector<const Record*> group);

  const World& world_;
  std::vector<Record> records_;  // whole groups, each in order of the repulsion
};

}  // namespace nep
