// Each check must stay quiet on correct data of any kind: dimers, sheets, expanded or compressed
// cells, and mixtures of them. It may miss a fault for that.
#include "src/analysis/label_checks.hpp"

#include <cmath>
#include <unordered_map>

#include "src/analysis/consistency.hpp"
#include "src/analysis/peers.hpp"

namespace nep {
namespace {

// The value that `share` of all ranks' values do not exceed, by bisection.
double quantile(const World& world, const std::vector<double>& values, double share) {
  const double wanted = share * double(world.reduced(World::Reduce::sum, std::ssize(values)));
  std::array<double, 2> ends{-HUGE_VAL, -HUGE_VAL};  // minus the lowest, and the highest
  for (const double value : values) {
    ends = {std::max(ends[0], -value), std::max(ends[1], value)};
  }
  world.reduce(World::Reduce::max, ends);
  double low = -ends[0];
  double high = ends[1];
  while (high - low > 1e-4 * (1 + std::abs(high))) {
    const double middle = (low + high) / 2;
    const auto below = std::ranges::count_if(values, [&](double value) { return value <= middle; });
    (double(world.reduced(World::Reduce::sum, below)) < wanted ? low : high) = middle;
  }
  return high;
}

class LabelChecks {
 public:
  LabelChecks(const World& world, std::vector<CheckedFrame> frames, const std::string& file,
              Findings& findings)
      : world_(world),
        frames_(std::move(frames)),
        file_(file),
        findings_(findings),
        peers_(world, frames_),
        usual_tightness_(quantile_of([](const Checked& f) { return f.clues.tightness; }, 0.5)) {}

  void check_origin() const {
    warn_of("labels that a NEP model made (labelled_by=NEP), so that training copies its errors,",
            [](const Checked& f) { return f.frame->labelled_by_model ? 1 : 0; }, {});
  }

  void check_distances() const {
    constexpr double too_close = 0.5;  // angstrom; H2 has 0.74
    warn_of(
        "atoms that are closer than 0.5 A",
        [](const Checked& f) {
          const bool is_a_scan = f.frame->atoms() <= largest_cluster && f.clues.force_cosine > 0.5;
          return is_a_scan ? 0 : too_close - f.clues.shortest_distance;
        },
        [](const Culprit& c) { return fmt::format("{:.2f} A", too_close - c.size); });
  }

  void check_energies() const {
    const std::vector<Culprit> among_peers = world_.gather_items(peers_.outlying_energies());
    std::unordered_map<std::int64_t, double> peer_distances;
    for (const Culprit& culprit : among_peers) {
      peer_distances[culprit.frame.number] = culprit.size;
    }

    // A frame without peers must be further from the rest than any cohesive energy.
    const auto energy = [](const Checked& f) {
      return f.frame->counts_energy() ? f.clues.energy_above_fit : NAN;
    };
    const double median = quantile_of(energy, 0.5);
    const auto distance = [&](const Checked& f) { return std::abs(energy(f) - median); };
    const double limit = std::max(12.0, 8 * quantile_of(distance, 0.9));
    const auto size_of = [&](const Checked& f) {
      if (const auto found = peer_distances.find(f.frame->number); found != peer_distances.end()) {
        return found->second;
      }
      const bool is_explained =
          f.frame->atoms() <= largest_cluster || (energy(f) > median && is_squeezed(f));
      return distance(f) > limit && !is_explained ? distance(f) : 0;
    };
    warn_of("an outlying energy", size_of,
            [](const Culprit& c) { return fmt::format("{:.3g} eV/atom from the rest", c.size); });
  }

  void check_forces() const {
    const auto largest = [](const Checked& f) { return f.sizes.largest_force; };
    const double limit = std::max(20.0, 10 * quantile_of(largest, 0.9));
    // The repulsion is too weak between closed shells, such as those of neon.
    const auto is_explained = [&](const Checked& f) {
      return is_squeezed(f) ? f.clues.force_cosine > 0 && f.clues.force_factor < 30
                            : f.clues.force_cosine > 0.5 && f.clues.force_factor < 1;
    };
    const auto in_ev_per_a = [](const Culprit& c) { return fmt::format("{:.3g} eV/A", c.size); };
    warn_of(
        "an outlying force",
        [&](const Checked& f) { return largest(f) > limit && !is_explained(f) ? largest(f) : 0; },
        in_ev_per_a);
    warn_of(
        "forces that do not sum to zero, as after a constraint or a poor calculation,",
        [](const Checked& f) {
          return f.sizes.net_force > 0.02 + 0.05 * f.sizes.rms_force
                     ? f.sizes.net_force * std::sqrt(f.frame->atoms())
                     : 0;
        },
        in_ev_per_a);
    report(peers_.negated_forces(), "forces that look negated, pulling close atoms together,", {});
  }

  void check_virials() const {
    const auto size = [](const Checked& f) { return f.sizes.virial; };
    // No bond pulls with more than 10 eV/atom. Compression has no bound, but the repulsion's
    // virial, which is 8/3 of its energy, follows it.
    const double limit = std::max(10.0, 10 * quantile_of(size, 0.9));
    const auto plausible = [&](const Checked& f) {
      return limit + f.sizes.rms_force + (is_squeezed(f) ? 80.0 : 3.0) * f.clues.repulsion;
    };
    warn_of(
        "an outlying virial or stress",
        [&](const Checked& f) { return size(f) > plausible(f) ? size(f) : 0; },
        [](const Culprit& c) { return fmt::format("{:.3g} eV/atom", c.size); });
  }

  void check_signs_and_units() const {
    std::vector<std::vector<Frame>> series;
    for (const std::vector<std::int64_t>& numbers : peers_.typical_series()) {
      series.push_back(gather_frames(numbers));
    }
    const bool pull = forces_pull_throughout();
    world_.agree([&] {
      std::ranges::move(check_consistency(series, pull, file_), std::back_inserter(findings_));
    });
  }

 private:
  using Culprit = Culprits::Culprit;
  using Checked = CheckedFrame;

  std::vector<Frame> gather_frames(const std::vector<std::int64_t>& numbers) const {
    std::string own;
    for (const Checked& f : frames_) {
      if (std::ranges::count(numbers, f.frame->number) > 0) {
        pack_frame(*f.frame, own);
      }
    }
    std::vector<Frame> gathered(numbers.size());
    for (const std::string& bytes : world_.gather(own)) {
      for (std::string_view rest = bytes; !rest.empty();) {
        Frame frame = unpack_frame(rest);
        const auto place = std::ranges::find(numbers, frame.number) - numbers.begin();
        gathered[place] = std::move(frame);
      }
    }
    return gathered;
  }

  // Stretched bonds and soft modes pull too. Strong forces beside bonds of full strength do not.
  bool forces_pull_throughout() const {
    constexpr int fewest_frames = 8;
    constexpr double bonded = 1.3;  // the tightness at the sum of the covalent radii is 4/3
    const auto cosine = [](const Checked& f) {
      const bool tells = f.frame->atoms() > largest_cluster && f.clues.tightness > bonded &&
                         f.sizes.rms_force > 0.5;
      return tells ? f.clues.force_cosine : NAN;
    };
    return quantile_of(cosine, 0.75, fewest_frames) < -0.2;
  }

  // Whether it has a pair that is unusually close for this file.
  bool is_squeezed(const Checked& f) const { return f.clues.tightness > 1.15 * usual_tightness_; }

  void report(Culprits culprits, const char* fault, const Culprits::Detail& detail) const {
    culprits.join(world_);
    culprits.report(log::Level::warning, file_, fault, detail, findings_);
  }

  // Leaves out the frames whose value is NaN, and is NaN if fewer than `fewest` remain.
  template <class ValueOf>
  double quantile_of(ValueOf value_of, double share, int fewest = 1) const {
    std::vector<double> values;
    for (const Checked& frame : frames_) {
      if (const double value = value_of(frame); std::isfinite(value)) {
        values.push_back(value);
      }
    }
    return world_.reduced(World::Reduce::sum, std::ssize(values)) < fewest
               ? NAN
               : quantile(world_, values, share);
  }

  // Names the frames for which `size_of` is positive.
  template <class SizeOf>
  void warn_of(const char* fault, SizeOf size_of, const Culprits::Detail& detail) const {
    Culprits culprits;
    for (const Checked& checked : frames_) {
      if (const double size = size_of(checked); size > 0) {
        culprits.add({{checked.frame->number, checked.frame->line}, size});
      }
    }
    report(culprits, fault, detail);
  }

  const World& world_;
  const std::vector<Checked> frames_;
  const std::string& file_;
  Findings& findings_;
  const Peers peers_;
  const double usual_tightness_;
};

}  // namespace

void check_labels(const World& world, std::span<const Frame> frames,
                  std::span<const FrameClues> clues, Source source, const std::string& file,
                  Findings& findings) {
  std::vector<CheckedFrame> checked;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (frames[i].source == source) {
      checked.push_back({&frames[i], clues[i], LabelSizes(frames[i])});
    }
  }
  const LabelChecks checks(world, std::move(checked), file, findings);
  if (source == Source::training) {  // replayed frames are meant to have a model's labels
    checks.check_origin();
  }
  checks.check_distances();
  checks.check_energies();
  checks.check_forces();
  checks.check_virials();
  checks.check_signs_and_units();
}

}  // namespace nep
