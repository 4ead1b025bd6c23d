#include "src/analysis/suspects.hpp"

namespace nep {
namespace {

using Culprit = Culprits::Culprit;

std::string guess_stress_unit(double factor) {
  const auto near = [&](double unit) { return factor > unit / 2 && factor < unit * 2; };
  return near(gpa_per_ev_per_cubic_angstrom)        ? "GPa would explain that"
         : near(10 * gpa_per_ev_per_cubic_angstrom) ? "kbar would explain that"
                                                    : "That looks like a wrong unit";
}

// Returns whether the whole set has such a fault.
bool check_whole_set(const ErrorSum& sum, int kind, const std::string& file, Findings& findings) {
  constexpr double fewest_numbers = 18;
  const double factor = std::abs(sum.label_factor());
  const bool flipped = sum.cosine() < -0.5;
  const bool scaled = std::abs(sum.cosine()) > 0.7 && (factor > 4 || factor < 0.25);
  if (sum.count < fewest_numbers || !(flipped || scaled)) {
    return false;
  }
  const bool is_force = kind == target::force;
  std::string text =
      fmt::format("{}: the {} labels", file, is_force ? "force" : "virial or stress");
  if (flipped) {
    text += scaled ? " have a flipped sign, and" : " have a flipped sign";
  }
  if (scaled) {
    text += fmt::format(" are {:.3g} times the model's. {}", factor,
                        is_force ? "That looks like a wrong unit" : guess_stress_unit(factor));
  }
  text.append(". ").append(is_force ? "Forces are minus the gradient, in eV/A" : virial_convention);
  findings.push_back({log::Level::warning, text});
  return true;
}

void find_flipped_frames(const Assessment& assessment, int kind, const std::string& file,
                         Findings& findings) {
  const double usual = assessment.frame_rmses(kind).quantile(0.5);
  Culprits flipped;
  for (const FrameErrors& frame : assessment.worst_frames(kind)) {
    const ErrorSum& sum = frame.of[kind];
    const double factor = -sum.label_factor();
    if (sum.rmse() > 6 * usual && sum.cosine() < -0.85 && factor > 0.6 && factor < 2) {
      flipped.add({frame.id, sum.rmse()});
    }
  }
  flipped.report(log::Level::warning, file,
                 kind == target::force ? "forces that look negated, being opposite to the model's,"
                                       : "a virial or stress whose sign looks flipped",
                 {}, findings);
}

void find_shifted_energies(const Assessment& assessment, const std::string& file,
                           Findings& findings) {
  const double limit = std::max(0.01, 10 * assessment.frame_rmses(target::energy).quantile(0.9));
  const double force_limit = 3 * assessment.frame_rmses(target::force).quantile(0.9);
  Culprits shifted;
  for (const FrameErrors& frame : assessment.worst_frames(target::energy)) {
    const ErrorSum& forces = frame.of[target::force];
    // Forces that vanish by symmetry fit any model, and say nothing for it.
    const bool forces_fit = forces.count > 0 && forces.squares < 0.25 * forces.label_squares &&
                            forces.rmse() < force_limit;
    // A model that is wrong by a force over a third of an angstrom is wrong by that energy.
    if (frame.score > limit && forces_fit && frame.score > forces.rmse() / 3) {
      shifted.add({frame.id, frame.score});
    }
  }
  shifted.report(
      log::Level::warning, file, "an energy that looks shifted, since the forces fit,",
      [](const Culprit& c) { return fmt::format("by {:.3g} eV/atom", c.size); }, findings);
}

}  // namespace

Findings find_suspect_labels(const Assessment& assessment, const std::string& file) {
  Findings findings;
  for (const int kind : {target::force, target::virial}) {
    if (!check_whole_set(assessment.errors().of[kind], kind, file, findings)) {
      find_flipped_frames(assessment, kind, file, findings);
    }
  }
  find_shifted_energies(assessment, file, findings);
  return findings;
}

}  // namespace nep
