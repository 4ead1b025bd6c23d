#include "src/analysis/suspects.hpp"

#include "src/base/text.hpp"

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
bool check_whole_set(const Assessment& assessment, int kind, const std::string& file,
                     Findings& findings) {
  const double signed_factor = assessment.votes(kind).winner().value_or(1);
  const double factor = std::abs(signed_factor);
  const bool flipped = signed_factor < 0;
  const bool scaled = is_another_unit(factor);
  if (!flipped && !scaled) {
    return false;
  }
  const bool is_force = kind == target::force;
  std::string text =
      fmt::format("{}: the {} labels", file, is_force ? "force" : "virial or stress");
  if (flipped) {
    text += scaled ? " have a flipped sign, and" : " have a flipped sign";
  }
  if (scaled) {
    text += fmt::format(" are about {} times the model's. {}", two_digits(factor),
                        is_force ? "That looks like a wrong unit" : guess_stress_unit(factor));
  }
  text.append(". ").append(is_force ? force_convention : virial_convention);
  findings.push_back({log::Level::warning, text});
  return true;
}

// Whether a frame's error is an ordinary one. A missing label fits.
bool fits(const Assessment& assessment, const FrameErrors& frame, int kind) {
  return !(frame.of[kind].rmse() > 3 * assessment.frame_rmses(kind).quantile(0.9));
}

void find_flipped_frames(const Assessment& assessment, int kind, const std::string& file,
                         Findings& findings) {
  const double usual = assessment.frame_rmses(kind).quantile(0.5);
  Culprits flipped;
  for (const FrameErrors& frame : assessment.worst_frames(kind)) {
    const ErrorSum& sum = frame.of[kind];
    const double squares_if_flipped =
        2 * (sum.label_squares + sum.prediction_squares) - sum.squares;
    const bool is_opposite = sum.rmse() > 6 * usual && squares_if_flipped < 0.1 * sum.squares;
    // Where the model is at fault, it is wrong in the frame's other labels too. A pressure alone
    // may have either sign.
    const bool blames_the_label =
        fits(assessment, frame, target::energy) &&
        (kind == target::force ||
         (fits(assessment, frame, target::force) && frame.shear.cosine() < -0.7));
    if (frame.atoms > largest_cluster && is_opposite && blames_the_label) {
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
  Culprits shifted;
  for (const FrameErrors& frame : assessment.worst_frames(target::energy)) {
    const ErrorSum& forces = frame.of[target::force];
    // Forces that vanish by symmetry fit any model, and say nothing for it.
    const bool forces_fit = forces.count > 0 && forces.squares < 0.25 * forces.label_squares &&
                            fits(assessment, frame, target::force);
    // A model that is wrong by a force over a third of an angstrom is wrong by that energy.
    if (frame.atoms > largest_cluster && frame.score > limit && forces_fit &&
        fits(assessment, frame, target::virial) && frame.score > forces.rmse() / 3) {
      shifted.add({frame.id, frame.score});
    }
  }
  shifted.report(
      log::Level::warning, file,
      "forces that fit beside a shifted energy, which is from another calculation or of a kind of "
      "structure that the model has not learnt,",
      [](const Culprit& c) { return fmt::format("by {:.3g} eV/atom", c.size); }, findings);
}

}  // namespace

Findings find_suspect_labels(const Assessment& assessment, const std::string& file) {
  Findings findings;
  for (const int kind : {target::force, target::virial}) {
    if (!check_whole_set(assessment, kind, file, findings)) {
      find_flipped_frames(assessment, kind, file, findings);
    }
  }
  find_shifted_energies(assessment, file, findings);
  return findings;
}

}  // namespace nep
