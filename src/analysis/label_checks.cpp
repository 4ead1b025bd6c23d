// The thresholds leave the public sets of docs/performance.md alone, with their liquids, surfaces
// and strongly strained cells.
#include "src/analysis/label_checks.hpp"

#include <cmath>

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

struct ForceSizes {
  double largest = 0, rms = 0;
  double net = 0;  // over the square root of the atoms, which is how noise adds up

  explicit ForceSizes(const Frame& frame) {
    Vector sum{};
    for (const auto& [x, y, z] : frame.forces) {
      largest = std::max(largest, x * x + y * y + z * z);
      rms += x * x + y * y + z * z;
      sum = {sum[0] + x, sum[1] + y, sum[2] + z};
    }
    largest = std::sqrt(largest);
    rms = std::sqrt(rms / frame.atoms());
    net = std::hypot(sum[0], sum[1], sum[2]) / std::sqrt(frame.atoms());
  }
};

class LabelChecks {
 public:
  LabelChecks(const World& world, const std::string& file, Findings& findings)
      : world_(world), file_(file), findings_(findings) {}

  void add(const Frame& frame, const FrameClues& clues) {
    frames_.push_back({&frame, clues, ForceSizes(frame)});
  }

  void check_distances() const {
    constexpr double too_close = 0.5;  // angstrom; H2 has 0.74
    warn_of(
        "atoms that are closer than 0.5 A",
        [](const Checked& f) { return too_close - f.clues.shortest_distance; },
        [](const Culprit& c) { return fmt::format("{:.2f} A", too_close - c.size); });
  }

  void check_energies() const {
    const auto energy = [](const Checked& f) {
      return f.frame->counts_energy() ? f.clues.energy_above_fit : NAN;
    };
    const double median = quantile_of(energy, 0.5);
    const auto distance = [&](const Checked& f) { return std::abs(energy(f) - median); };
    const double limit = std::max(0.1, 8 * quantile_of(distance, 0.9));
    // Strong forces explain a high energy, and so does a lone atom or a few.
    const auto explained = [&](const Checked& f) {
      return energy(f) > median &&
             (f.frame->atoms() <= 4 ? distance(f) < 10 : distance(f) < f.forces.rms);
    };
    warn_of(
        "an outlying energy",
        [&](const Checked& f) { return distance(f) > limit && !explained(f) ? distance(f) : 0; },
        [](const Culprit& c) { return fmt::format("{:.3g} eV/atom from the rest", c.size); });
  }

  void check_force_sizes() const {
    const auto largest = [](const Checked& f) { return f.forces.largest; };
    const double limit = std::max(20.0, 10 * quantile_of(largest, 0.9));
    const auto explained = [](const Checked& f) {
      return f.clues.forces.cosine > 0.5 && f.clues.forces.factor < 1;
    };
    warn_of(
        "an outlying force",
        [&](const Checked& f) { return largest(f) > limit && !explained(f) ? largest(f) : 0; },
        [](const Culprit& c) { return fmt::format("{:.3g} eV/A", c.size); });
    warn_of(
        "forces that do not sum to zero, as after a constraint or a poor calculation,",
        [](const Checked& f) {
          return f.forces.net > 0.02 + 0.05 * f.forces.rms
                     ? f.forces.net * std::sqrt(f.frame->atoms())
                     : 0;
        },
        [](const Culprit& c) { return fmt::format("{:.3g} eV/A", c.size); });
  }

  void check_signs_and_units() const {
    const auto cosine = [](const Checked& f) { return f.clues.forces.cosine; };
    if (quantile_of(cosine, 0.75, enough_frames) < -0.2) {
      warn(
          "the forces look negated throughout: they pull close atoms together. Forces must be "
          "minus the gradient of the energy");
    }
    if (!(quantile_of(cosine, 0.25, enough_frames) > 0.4)) {
      return;  // a plain repulsion does not describe this material
    }
    // Weak forces come from what the repulsion leaves out, and so do those of a small cluster.
    const double weak = 0.6 * quantile_of([](const Checked& f) { return f.forces.rms; }, 0.5);
    warn_of("forces that look negated, pulling close atoms together,",
            [&](const Checked& f) {
              return f.frame->atoms() > 4 && f.forces.rms > weak ? -0.5 - cosine(f) : 0;
            },
            {});

    // A model can learn virials that are all wrong, so only the forces can show that up.
    const auto median = [&](auto value_of) { return quantile_of(value_of, 0.5, enough_frames); };
    if (median([](const Checked& f) { return f.clues.shear.cosine; }) < -0.4) {
      warn(fmt::format("the virial or stress labels have a flipped sign, judging by the forces. {}",
                       virial_convention));
    }
    const double factor =
        std::exp(median([](const Checked& f) { return std::log(f.clues.shear.factor); }) -
                 median([](const Checked& f) { return std::log(f.clues.forces.factor); }));
    if (factor > 12 || factor < 1.0 / 12) {
      warn(
          fmt::format("the virial or stress labels are about {:.2g} times what the forces suggest, "
                      "which looks like a wrong unit. {}",
                      factor, virial_convention));
    }
  }

 private:
  using Culprit = Culprits::Culprit;
  struct Checked {
    const Frame* frame;
    FrameClues clues;
    ForceSizes forces;
  };

  static constexpr int enough_frames = 8;  // to judge a whole file by

  void warn(const std::string& text) const {
    findings_.push_back({log::Level::warning, file_ + ": " + text});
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
    culprits.join(world_);
    culprits.report(log::Level::warning, file_, fault, detail, findings_);
  }

  const World& world_;
  const std::string& file_;
  Findings& findings_;
  std::vector<Checked> frames_;
};

}  // namespace

void check_labels(const World& world, std::span<const Frame> frames,
                  std::span<const FrameClues> clues, Source source, const std::string& file,
                  Findings& findings) {
  LabelChecks checks(world, file, findings);
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (frames[i].source == source) {
      checks.add(frames[i], clues[i]);
    }
  }
  checks.check_distances();
  checks.check_energies();
  checks.check_force_sizes();
  checks.check_signs_and_units();
}

}  // namespace nep
