#include "src/prepare/unusual_frames.hpp"

#include <algorithm>

namespace nep {
namespace {

// A kind of frame that is commoner than this sets the limits of the errors itself.
constexpr double rare_share = 0.05;

struct UsualRange {
  float low, high;

  // Of all but the rarest frames at either end, widened by a factor.
  UsualRange(std::vector<Packing> all, float Packing::*measure, float margin) {
    const auto at = [&](double share) {
      const auto place = all.begin() + std::ptrdiff_t(share * double(all.size() - 1));
      std::ranges::nth_element(all, place, {}, measure);
      return (*place).*measure;
    };
    low = at(rare_share) / margin;
    high = at(1 - rare_share) * margin;
  }

  bool holds(float value) const { return low <= value && value <= high; }
};

ElementSet rare_elements(const World& world, std::span<const Frame> training, double all_frames) {
  ByElement frames_with{};
  for (const Frame& frame : training) {
    const ElementSet elements = frame.element_set();
    for (int element = 1; element <= element_count; ++element) {
      frames_with[element] += elements[element] ? 1 : 0;
    }
  }
  world.reduce(World::Reduce::sum, frames_with);
  ElementSet rare;
  for (int element = 1; element <= element_count; ++element) {
    rare[element] = frames_with[element] < rare_share * all_frames;
  }
  return rare;
}

// Bonds alone give no more than these, and close pairs no more than a few times ZBL.
bool has_possible_labels(const Frame& frame, const Packing& packing, const ByElement& offsets) {
  constexpr double bond_energy = 15;  // eV an atom
  constexpr double bond_force = 20;   // eV/angstrom
  constexpr double close_pairs = 4;
  const double energy =
      frame.counts_energy() ? frame.energy / frame.atoms() - frame.mean_of(offsets) : 0;
  const auto is_possible = [&](const Vector& f) {
    return std::hypot(f[0], f[1], f[2]) < bond_force + close_pairs * packing.push;
  };
  return energy > -bond_energy && energy < bond_energy + close_pairs * packing.repulsion &&
         std::ranges::all_of(frame.forces, is_possible);
}

}  // namespace

Packing packing_of(const Frame& frame, const PreparedFrame& prepared) {
  std::vector<float> radii(prepared.atoms());
  for (int atom = 0; atom < prepared.atoms(); ++atom) {
    radii[atom] = float(zbl_radius(frame.elements[prepared.input_index[atom]]));
  }
  Packing packing{INFINITY, 2 * float(prepared.pairs.size()) / float(prepared.atoms()), 0, 0};
  const auto squared_closeness = [&](const Pair& pair) {
    const float contact = radii[pair.i] + radii[pair.j];
    return dot(pair.d, pair.d) / (contact * contact);
  };
  if (prepared.angular_pairs > 0) {
    const Pair pair = std::ranges::min(std::span(prepared.pairs).first(prepared.angular_pairs), {},
                                       squared_closeness);
    Architecture dimer;
    dimer.elements = {frame.elements[prepared.input_index[pair.i]],
                      frame.elements[prepared.input_index[pair.j]]};
    dimer.zbl = Zbl{max_cutoff, 2 * max_cutoff, {}, {}};
    const ZblEnergy zbl = zbl_energy(dimer.zbl_pair(0, 1), std::sqrt(dot(pair.d, pair.d)));
    packing = {std::sqrt(squared_closeness(pair)), packing.neighbours, float(zbl.value),
               float(-zbl.slope)};
  }
  return packing;
}

std::vector<bool> find_unusual_frames(const World& world, std::span<const Frame> frames,
                                      std::size_t training, std::span<const Packing> packings,
                                      const ByElement& offsets) {
  NEP_ASSERT(frames.size() == packings.size());
  const std::vector<Packing> all = world.gather_items(
      std::vector(packings.begin(), packings.begin() + std::ptrdiff_t(training)));
  const UsualRange closest(all, &Packing::closest, 1.1F);
  const UsualRange neighbours(all, &Packing::neighbours, 1.5F);
  const ElementSet rare = rare_elements(world, frames.first(training), double(all.size()));
  std::vector<bool> is_unusual(frames.size());
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const bool is_rare = !closest.holds(packings[i].closest) ||
                         !neighbours.holds(packings[i].neighbours) ||
                         (frames[i].element_set() & rare).any();
    is_unusual[i] = is_rare && has_possible_labels(frames[i], packings[i], offsets);
  }
  return is_unusual;
}

}  // namespace nep
