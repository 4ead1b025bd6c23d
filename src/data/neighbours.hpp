#pragma once

#include <span>

#include "kernels/math/portable.hpp"
#include "src/data/frame.hpp"

namespace nep {

inline constexpr int max_neighbours = 10'000;  // of one atom
inline constexpr std::size_t max_frame_pairs = std::size_t(1) << 29U;

// A frame past these is refused before its pairs take memory. Each `why` ends the message.
struct PairLimits {
  int neighbours = max_neighbours;
  std::string_view why_neighbours = "";  // NOLINT(readability-redundant-string-init)
  std::size_t pairs = max_frame_pairs;
  std::string_view why_pairs = " (2^29)";
};

// Atom i and an image of atom j, which may be i itself.
struct Pair {
  int i, j;
  Vec3<float> d;  // from i to j, angstrom
};

// How the search treats one of a frame's atoms. A pair's two cutoffs are the sums of its atoms'
// radii.
struct SearchedAtom {
  int number;  // that its pairs give it; atoms may share one
  float inner_radius, outer_radius;
};

struct PairList {
  std::vector<Pair> all;  // those within their inner cutoff first
  std::size_t inner = 0;
};

// Every unordered pair within its outer cutoff, once, in time linear in the atoms. `file` is for
// messages: about atoms at one place, and the limits here and in reduced_cell.hpp.
PairList find_pairs(const Frame& frame, std::span<const SearchedAtom> atoms, std::string_view file,
                    const PairLimits& limits = {});

// The same with one cutoff, and the atoms' own numbers.
std::vector<Pair> find_pairs(const Frame& frame, double cutoff, std::string_view file);

// Refuses a frame whose `pbc` is in doubt, if that changes a pair within the cutoff.
void check_periodicity(const Frame& frame, double cutoff, std::string_view file);

}  // namespace nep
