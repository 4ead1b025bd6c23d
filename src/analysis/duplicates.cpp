#include "src/analysis/duplicates.hpp"

#include <cmath>
#include <unordered_map>

#include "src/base/parallel.hpp"

namespace nep {
namespace {

// Two runs of one DFT code agree to far better than these.
constexpr double same_energy = 5e-3;  // eV/atom
constexpr double same_force = 0.05;   // eV/angstrom, RMS

// What travels of a frame to the rank that owns its geometry.
struct Fingerprint {
  std::uint64_t geometry;
  FrameId id;
  Source source;
  double energy;  // eV/atom; NaN if it does not count
  // Sums of the force components with signs that follow from each atom's place. The RMS difference
  // of two frames' sums estimates that of their forces, in any order of the atoms.
  std::array<float, 8> force_sums;

  Fingerprint() = default;
  explicit Fingerprint(const Frame& frame)
      : geometry(frame.geometry_hash()),
        id{frame.number, frame.line},
        source(frame.source),
        energy(frame.counts_energy() ? frame.energy / frame.atoms() : NAN),
        force_sums{} {
    const double scale = 1 / std::sqrt(3.0 * frame.atoms());
    for (int i = 0; i < int(frame.forces.size()); ++i) {
      std::uint64_t signs = frame.atom_hash(i);
      for (const double component : frame.forces[i]) {
        for (float& sum : force_sums) {
          sum += float(component * scale) * float(1 - 2 * int(signs % 2));
          signs /= 2;
        }
      }
    }
  }

  bool precedes(const Fingerprint& other) const {
    return std::pair(source == Source::test, std::pair(source, id.number)) <
           std::pair(other.source == Source::test, std::pair(other.source, other.id.number));
  }

  double force_difference(const Fingerprint& other) const {
    double squares = 0;
    for (std::size_t i = 0; i < force_sums.size(); ++i) {
      squares += std::pow(force_sums[i] - other.force_sums[i], 2);
    }
    return std::sqrt(squares / double(force_sums.size()));
  }
};

struct Repeats {
  Culprits other_energy, other_forces, alike, trained_on;
};

}  // namespace

void find_duplicates(const World& world, std::span<const Frame> frames,
                     const std::vector<std::string>& files, Findings& findings) {
  std::vector<Fingerprint> prints(frames.size());
  parallel_for(frames.size(), [&](std::size_t i) { prints[i] = Fingerprint(frames[i]); });
  prints = world.exchange_items(
      prints, [&](const Fingerprint& print) { return int(print.geometry % world.size()); });

  std::unordered_map<std::uint64_t, const Fingerprint*> first_of(prints.size());
  for (const Fingerprint& print : prints) {
    const Fingerprint*& first = first_of[print.geometry];
    first = first == nullptr || print.precedes(*first) ? &print : first;
  }

  std::vector<Repeats> by_source(files.size());
  for (const Fingerprint& print : prints) {
    const Fingerprint& first = *first_of[print.geometry];
    Repeats& repeats = by_source[int(print.source)];
    const double energy = std::abs(print.energy - first.energy);
    const double force = print.force_difference(first);
    if (print.source == Source::test && first.source != Source::test) {
      repeats.trained_on.add({print.id, 0, first.id});
    } else if (&print == &first || print.source != first.source) {
      continue;  // replayed frames have the labels of another calculation
    } else if (energy > same_energy) {
      repeats.other_energy.add({print.id, energy, first.id});
    } else if (force > same_force) {
      repeats.other_forces.add({print.id, force, first.id});
    } else {
      repeats.alike.add({print.id, 0, first.id});
    }
  }

  using Culprit = Culprits::Culprit;
  for (std::size_t source = 0; source < files.size(); ++source) {
    const auto report = [&](Culprits& culprits, log::Level level, const char* fault,
                            const Culprits::Detail& detail) {
      culprits.join(world);
      culprits.report(level, files[source], fault, detail, findings);
    };
    const auto same_as = [](const Culprit& c) { return "same as " + c.other.text(); };
    Repeats& repeats = by_source[source];
    report(repeats.other_energy, log::Level::warning,
           "a duplicate geometry with conflicting energy", [](const Culprit& c) {
             return fmt::format("{:.3g} eV/atom from {}", c.size, c.other.text());
           });
    report(repeats.other_forces, log::Level::warning,
           "a duplicate geometry with conflicting forces", [](const Culprit& c) {
             return fmt::format("about {:.1g} eV/A from {}", c.size, c.other.text());
           });
    report(repeats.alike, log::Level::info, "a duplicate with the same labels", same_as);
    report(repeats.trained_on, log::Level::info,
           "a geometry that is also in training, which flatters the test error,",
           [](const Culprit& c) { return "same as training " + c.other.text(); });
  }
}

}  // namespace nep
