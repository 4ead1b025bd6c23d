#include "src/physics/verdict.hpp"

#include "src/base/log.hpp"
#include "src/base/text.hpp"

namespace nep {
namespace {

using State = Elasticity::State;

std::string state_of(double kelvin, double volume_share) {
  return fmt::format(
      "{:.0f} K{}", 10 * std::round(kelvin / 10),
      volume_share < 1 ? fmt::format(" and {:.0f}% of its volume", 100 * volume_share) : "");
}

// Of one kind. Returns whether one has collapsed.
bool judge_runs(bool squeezed, Verdict& verdict) {
  std::vector<TrialRun> runs;
  std::ranges::copy_if(verdict.trials.runs, std::back_inserter(runs),
                       [&](const TrialRun& run) { return run.is_squeezed() == squeezed; });
  if (runs.empty()) {
    return false;
  }
  const std::string all = counted(std::ssize(runs), squeezed ? "squeezed run" : "hot run");
  const TrialRun& worst = runs[0];
  const Conditions& conditions = worst.conditions;
  if (!worst.has_collapsed()) {
    verdict.reasons.push_back(fmt::format("{} held; {} went to {} in {}", all, worst.name,
                                          state_of(conditions.kelvin.last, conditions.volume.last),
                                          counted(conditions.steps, "step")));
    return false;
  }
  verdict.reasons.push_back(fmt::format(
      "{} of {} collapsed; {} got {:.0f}% of the way, to {}, where {}",
      std::ranges::count_if(runs, &TrialRun::has_collapsed), all, worst.name,
      std::floor(100 * worst.share_done()),
      state_of(worst.last.target_kelvin, worst.last.volume_share), cause_of(worst.fate)));
  return true;
}

// For the run that got least far.
std::string advice_on(const TrialRun& run) {
  return fmt::format(
      "Keep MD well short of such conditions, or teach the model: make a pool with `nep_explore "
      "--temperature "
      "300:{:.0f}{}`, pick from it with nep_select, label the picks, and train again",
      run.conditions.kelvin.last,
      run.is_squeezed() ? fmt::format(" --volume 1:{}", run.conditions.volume.last) : "");
}

// Returns whether one that must be stable is not.
bool judge_crystals(Verdict& verdict) {
  std::int64_t stable = 0;
  bool has_fault = false;
  for (const CrystalTrial& crystal : verdict.trials.crystals) {
    const Elasticity& found = crystal.elasticity;
    stable += found.state == State::stable ? 1 : 0;
    if (found.state == State::unstable) {
      verdict.reasons.push_back(fmt::format(
          "{} is mechanically unstable: {}{}", crystal.name,
          found.cubic
              ? constants_text(found) + " GPa"
              : fmt::format("one strain has a modulus of {:.1f} GPa", found.softest_modulus),
          crystal.must_be_stable ? "" : ". The data do not show whether it should be stable"));
      has_fault = has_fault || crystal.must_be_stable;
    } else if (found.state != State::stable) {
      verdict.reasons.push_back(fmt::format("{}: {}", crystal.name, state_text(found.state)));
    }
  }
  if (stable > 0) {
    verdict.reasons.push_back(fmt::format("{} {} mechanically stable", counted(stable, "crystal"),
                                          stable == 1 ? "is" : "are"));
  }
  if (has_fault) {
    verdict.advice.emplace_back(
        "For right elastic constants, raise `lambda_v`, or add strained cells of the crystal with "
        "their virials; `nep_explore --strain 0.02` makes them");
  }
  return has_fault;
}

// A model that has learnt next to nothing has feeble forces, and may well hold in every run.
bool judge_fit(const ForceFit& fit, Verdict& verdict) {
  constexpr double least_error = 0.1;  // eV/angstrom
  if (fit.mean_error <= std::max(least_error, fit.rms_prediction / 2)) {
    return false;
  }
  verdict.reasons.push_back(
      fmt::format("Its forces have an RMS of {} eV/A, and miss the labels by {} on average",
                  three_digits(fit.rms_prediction), three_digits(fit.mean_error)));
  verdict.advice.emplace_back(
      "Check the labels' signs and units, and train on such frames for more epochs");
  return true;
}

}  // namespace

const char* state_text(State state) {
  switch (state) {
    case State::stable:
      return "stable";
    case State::unstable:
      return "unstable";
    case State::atoms_unsettled:
      return "stable under strain, but its atoms would move off their sites";
    case State::not_bulk:
      return "not a bulk crystal, since some strain costs nothing";
    case State::not_relaxed:
      break;
  }
  return "it did not come to rest";
}

std::string constants_text(const Elasticity& elasticity) {
  if (const auto& cubic = elasticity.cubic) {
    return fmt::format("C11 {:.1f}, C12 {:.1f}, C44 {:.1f}", cubic->c11, cubic->c12, cubic->c44);
  }
  std::string text;
  for (const int index : {11, 22, 33, 12, 13, 23, 44, 55, 66}) {
    text += fmt::format("{}C{} {:.0f}", text.empty() ? "" : ", ", index,
                        elasticity.constants[index / 10 - 1][index % 10 - 1]);
  }
  return text;
}

Verdict verdict_on(Trials trials, const ForceFit& fit) {
  constexpr double mild_share =
      0.15;  // of a run; so below the melting point, and 90% of the volume or more
  Verdict verdict;
  verdict.trials = std::move(trials);
  const Trials& made = verdict.trials;
  const bool misses_labels = judge_fit(fit, verdict);
  const bool fails_hot = judge_runs(false, verdict);
  const bool fails_squeezed = judge_runs(true, verdict);
  if (fails_hot || fails_squeezed) {
    verdict.advice.push_back(advice_on(made.runs[0]));
  }
  if (!made.runs.empty() && made.elements_run < made.elements) {
    verdict.reasons.push_back(fmt::format("The runs had {} of the model's {} elements",
                                          made.elements_run, made.elements));
  }
  const bool has_unstable_crystal = judge_crystals(verdict);

  verdict.is_fit = !(misses_labels || fails_hot || fails_squeezed || has_unstable_crystal);
  if (misses_labels) {
    verdict.headline = "Not fit for MD: its forces are far from the labels";
  } else if (has_unstable_crystal) {
    verdict.headline = "Not fit for MD: a crystal is unstable";
  } else if ((fails_hot || fails_squeezed) && made.runs[0].share_done() < mild_share) {
    verdict.headline = "Not fit for MD: it collapses in mild conditions";
  } else if (fails_hot || fails_squeezed) {
    verdict.headline = fmt::format("Not fit for {} MD", !fails_squeezed ? "hot"
                                                        : fails_hot     ? "hot or compressed"
                                                                        : "compressed");
  } else if (!made.runs.empty()) {
    verdict.headline = "Fit for MD, as far as short runs can tell";
  } else if (made.lacked_time) {
    verdict.is_fit.reset();
    verdict.headline = "Not known to be fit for MD: the checks were too short to tell";
    verdict.advice.emplace_back(
        "They take only a share of the training's time; `nep_predict --verdict` makes them in "
        "full");
  } else {
    verdict.is_fit.reset();
    verdict.headline = "Not known to be fit for MD: no frame suits a short run";
    verdict.advice.emplace_back(
        "Give `nep_predict --verdict` a small cell of a solid or liquid, or a molecule");
  }
  return verdict;
}

void log_verdict(const Verdict& verdict) {
  log::info("Verdict: {}.", verdict.headline);
  for (const auto* sentences : {&verdict.reasons, &verdict.advice}) {
    for (const std::string& sentence : *sentences) {
      log::info("  {}.", sentence);
    }
  }
}

}  // namespace nep
