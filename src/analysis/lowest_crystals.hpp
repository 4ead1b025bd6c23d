#pragma once

#include <map>
#include <tuple>

#include "src/data/xyz_options.hpp"
#include "src/parallel/world.hpp"
#include "src/physics/trials.hpp"

namespace nep {

// Finds the bulk frame of the lowest energy for the simplest compositions of a stream.
class LowestCrystals {
 public:
  void consider(const Frame& frame, const Prediction& prediction);
  // Collective; after the last consider().
  void join(const World& world);
  // Those of the fewest elements first, and then those with the most frames.
  const std::vector<Crystal>& crystals() const { return crystals_; }

 private:
  struct Formula {
    int elements, atoms;  // of one formula unit
    std::uint64_t hash;

    bool operator<(const Formula& other) const {
      return std::tie(elements, atoms, hash) < std::tie(other.elements, other.atoms, other.hash);
    }
  };
  struct Lowest {
    Formula formula;
    std::int64_t frames;
    double energy;  // eV/atom
    std::int64_t number;
    bool is_at_rest;
  };
  static Formula formula_of(const Frame& frame);
  void add(const Lowest& lowest);

  std::map<Formula, Lowest> lowest_;
  std::map<Formula, Frame> frames_;
  std::vector<Crystal> crystals_;
};

// The crystals of --probe; none if `path` is empty. Collective.
std::vector<Crystal> read_probes(const World& world, const std::string& path, XyzOptions options);

}  // namespace nep
