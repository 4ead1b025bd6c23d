#include "src/physics/stability.hpp"

#include <cmath>

#include "src/backend/predictor.hpp"
#include "src/base/text.hpp"
#include "src/physics/geometry.hpp"

namespace nep {
namespace {

constexpr std::size_t most_dimer_curves = 8;
constexpr std::size_t most_dimer_holes = 100;
constexpr double innermost_share = 0.35;  // of the distance at which a dimer's scan starts
constexpr double least_dimer_fall = 0.5;  // eV

// The first place where the energy has fallen by `least_fall` from its highest value so far. Falls
// above `wall_x` may be those of a bond or a lattice that is still stretched, up to `deepest_well`.
std::optional<Scan::Hole> find_hole(const std::vector<ScanPoint>& points, double wall_x,
                                    double least_fall, double deepest_well) {
  double well = INFINITY;
  ScanPoint peak{0, -HUGE_VAL};
  for (const ScanPoint& point : points) {
    if (point.energy < points[0].energy - deepest_well ||
        (point.x < wall_x && point.energy < peak.energy - least_fall)) {
      return Scan::Hole{peak.x, peak.energy - well};
    }
    if (point.x >= wall_x || point.energy > peak.energy) {
      peak = point;
      well = std::min(well, point.energy);
    }
  }
  return std::nullopt;
}

// From `first` to `last`, in equal ratios.
std::vector<double> geometric_steps(double first, double last, int count) {
  std::vector<double> steps(count);
  for (int i = 0; i < count; ++i) {
    steps[i] = first * std::pow(last / first, double(i) / (count - 1));
  }
  return steps;
}

class Scanner {
 public:
  explicit Scanner(const Model& model)
      : architecture_(model.architecture), predictor_(Processor::cpu, model, {"a scan"}) {}

  struct Dimer {
    int t, u;
    Scan scan;
  };

  // A few points on the way in, for the well, and more inside the data's shortest distance.
  Dimer screen(int t, int u, double shortest) {
    const double start = std::min(shortest, bond_length(t, u));
    std::vector<double> distances =
        geometric_steps(architecture_.pair_cutoff(t, u).radial, start, 5);
    distances.pop_back();
    std::ranges::copy(geometric_steps(start, innermost_share * start, 9),
                      std::back_inserter(distances));
    Dimer dimer{t, u, {architecture_.pair_name(t, u), dimer_curve(t, u, distances), shortest, {}}};
    dimer.scan.hole = dimer_hole(dimer, dimer.scan.points);
    return dimer;
  }

  // The whole curve, with its zero at the cutoff.
  Scan draw(const Dimer& dimer) {
    Scan scan = dimer.scan;
    const double cutoff = architecture_.pair_cutoff(dimer.t, dimer.u).radial;
    scan.points = dimer_curve(dimer.t, dimer.u, geometric_steps(cutoff, scan.points.back().x, 36));
    const double apart = scan.points[0].energy;
    for (ScanPoint& point : scan.points) {
      point.energy -= apart;
    }
    return scan;
  }

  // The smallest `zbl`, from 1 to 3 angstrom, whose repulsion would close every hole as it is now.
  double suggest_zbl(const std::vector<Dimer>& dimers) const {
    constexpr int most_tenths = 30;
    Architecture with_zbl = architecture_;
    int tenths = std::max(10, architecture_.zbl ? int(10 * architecture_.zbl->outer) + 1 : 0);
    for (const Dimer& dimer : dimers) {
      for (; dimer.scan.hole && tenths < most_tenths; ++tenths) {
        with_zbl.zbl = Zbl{tenths / 20.0, tenths / 10.0, {}, {}};
        std::vector<ScanPoint> points = dimer.scan.points;
        for (ScanPoint& point : points) {
          point.energy += zbl_of(with_zbl, dimer, point.x) - zbl_of(architecture_, dimer, point.x);
        }
        if (!dimer_hole(dimer, points)) {
          break;
        }
      }
    }
    return std::min(tenths, most_tenths) / 10.0;
  }

  Scan compress(const Frame& frame) {
    const double volume = frame.volume() / frame.atoms();
    Scan scan{FrameId{frame.number, frame.line}.text(), {}, volume, {}};
    for (const double scale : geometric_steps(1.1, 0.72, 12)) {
      Frame scaled = frame;
      scale_lengths(scaled, scale);
      try {
        scan.points.push_back(
            {volume * std::pow(scale, 3), energies_of({&scaled, 1})[0] / frame.atoms()});
      } catch (const Error&) {
        break;  // past a limit of the neighbour search
      }
    }
    scan.hole = find_hole(scan.points, 0.65 * volume, 0.05, 5);
    return scan;
  }

 private:
  static double zbl_of(const Architecture& architecture, const Dimer& dimer, double r) {
    return architecture.zbl ? zbl_energy(architecture.zbl_pair(dimer.t, dimer.u), r).value : 0;
  }

  double bond_length(int t, int u) const {
    const double covalent =
        0.75 * (zbl_radius(architecture_.elements[t]) + zbl_radius(architecture_.elements[u]));
    return std::min(covalent, architecture_.pair_cutoff(t, u).angular);
  }

  // No bond is shorter than 3/4 of the covalent radii's sum, or deeper than about 11 eV.
  std::optional<Scan::Hole> dimer_hole(const Dimer& dimer,
                                       const std::vector<ScanPoint>& points) const {
    return find_hole(points, std::min(dimer.scan.data_x, 0.75 * bond_length(dimer.t, dimer.u)),
                     least_dimer_fall, 12);
  }

  std::vector<double> energies_of(std::span<const Frame> frames) {
    std::vector<double> energies;
    for (const Prediction& prediction : predictor_.predict(frames, false)) {
      energies.push_back(prediction.energy);
    }
    return energies;
  }

  std::vector<ScanPoint> dimer_curve(int t, int u, const std::vector<double>& distances) {
    std::vector<Frame> frames(distances.size());
    for (std::size_t i = 0; i < frames.size(); ++i) {
      frames[i].elements = {std::uint8_t(architecture_.elements[t]),
                            std::uint8_t(architecture_.elements[u])};
      frames[i].positions = {{0, 0, 0}, {std::max(distances[i], 0.01), 0, 0}};
    }
    std::vector<ScanPoint> points(frames.size());
    std::ranges::transform(distances, energies_of(frames), points.begin(),
                           [](double r, double energy) {
                             return ScanPoint{r, energy};
                           });
    return points;
  }

  const Architecture& architecture_;
  Predictor predictor_;
};

double barrier_of(const Scan& scan) { return scan.hole ? scan.hole->barrier : INFINITY; }

// `dimers` is in the order of their barriers.
Finding judge_dimers(const Scanner& scanner, const std::vector<Scanner::Dimer>& dimers) {
  constexpr std::ptrdiff_t most_named = 4;
  const auto holes =
      std::ranges::count_if(dimers, [](const auto& dimer) { return dimer.scan.hole.has_value(); });
  if (holes == 0) {
    return {log::Level::info,
            fmt::format("No hole in {}", counted(std::ssize(dimers), "dimer curve"))};
  }
  std::string text = fmt::format(
      "A hole in {} of {}, where the energy falls as the atoms are pushed closer than in the data",
      holes, counted(std::ssize(dimers), "dimer curve"));
  for (const auto& [t, u, scan] : std::span(dimers).first(std::min(holes, most_named))) {
    text +=
        fmt::format("{} {} below {:.2f} A, behind {:.1f} eV", &scan == &dimers[0].scan ? ":" : ";",
                    scan.name, scan.hole->x, scan.hole->barrier);
  }
  // ZBL that reaches into a bond can triple the force error.
  const double zbl = scanner.suggest_zbl(dimers);
  if (std::ranges::all_of(dimers, [&](const auto& dimer) { return zbl <= dimer.scan.data_x; })) {
    text += fmt::format(". For hot or compressed systems, train with `zbl {}`", zbl);
  } else {
    text += ". For hot or compressed systems, train on frames with closer atoms";
  }
  // Most MD never reaches such holes, and the verdict has runs that try.
  return {log::Level::info, text};
}

}  // namespace

Stability scan_stability(const Model& model, const ShortestDistances& shortest,
                         const std::vector<Frame>& to_compress) {
  Scanner scanner(model);
  std::vector<Scanner::Dimer> dimers;
  for (int t = 0; t < model.architecture.types(); ++t) {
    for (int u = t; u < model.architecture.types(); ++u) {
      if (std::isfinite(shortest.between(t, u))) {
        dimers.push_back(scanner.screen(t, u, shortest.between(t, u)));
      }
    }
  }
  std::ranges::stable_sort(dimers, {}, [](const auto& dimer) { return barrier_of(dimer.scan); });

  Stability stability;
  for (const Scanner::Dimer& dimer :
       std::span(dimers).first(std::min(dimers.size(), most_dimer_curves))) {
    stability.dimers.push_back(scanner.draw(dimer));
  }
  if (!dimers.empty()) {
    stability.findings.push_back(judge_dimers(scanner, dimers));
  }
  for (const auto& [t, u, scan] : dimers) {
    if (scan.hole && stability.dimer_holes.size() < most_dimer_holes) {
      stability.dimer_holes.push_back({scan.name, {}, scan.data_x, scan.hole});
    }
  }
  for (const Frame& frame : to_compress) {
    stability.volumes.push_back(scanner.compress(frame));
  }
  std::ranges::stable_sort(stability.volumes, {}, barrier_of);
  if (const Scan* weakest = stability.volumes.data(); !to_compress.empty() && weakest->hole) {
    stability.findings.push_back(
        {log::Level::info,
         fmt::format("A hole under compression: the energy of {} falls below {:.0f}% of its "
                     "volume, behind {:.2f} eV/atom. Compressed training frames would close it",
                     weakest->name, 100 * weakest->hole->x / weakest->data_x,
                     weakest->hole->barrier)});
  }
  return stability;
}

void log_stability(const Stability& stability) {
  if (!stability.findings.empty()) {
    log::info("Stability:");
    log_findings(stability.findings);
  }
}

}  // namespace nep
