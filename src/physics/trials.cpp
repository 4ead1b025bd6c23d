#include "src/physics/trials.hpp"

#include <numbers>

#include "src/physics/primitive_cell.hpp"

namespace nep {
namespace {

constexpr const char* trial_file = "a trial of the model";

double dot(const Vector& a, const Vector& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

std::string name_of(const Frame& frame, const char* kind = "frame") {
  std::string formula;
  for (const auto& [element, count] : formula_unit(frame)) {
    formula.append(element_symbol(element)).append(count > 1 ? std::to_string(count) : "");
  }
  if (const std::size_t elements = frame.element_set().count(); elements > 5) {
    formula = fmt::format("{} elements", elements);
  }
  return fmt::format("{} ({} {})", formula, kind, frame.number);
}

// Of one prediction on one ordinary core, from counts alone.
double nominal_seconds(const Architecture& architecture, const Frame& frame) {
  const Cutoff cutoff = architecture.pair_cutoff(architecture.type_of(frame.elements[0]),
                                                 architecture.type_of(frame.elements.back()));
  const auto pairs = [&](double reach) {
    return double(find_pairs(frame, reach, trial_file).size());
  };
  const int harmonics = (architecture.l_max + 1) * (architecture.l_max + 1);
  const int weights = architecture.shape().descriptor_width() * architecture.neurons;
  const double nanoseconds =
      8000 + frame.atoms() * (500 + 0.15 * weights) + 30 * pairs(cutoff.radial) +
      (30 + 0.5 * harmonics * architecture.angular.functions) * pairs(cutoff.angular);
  return nanoseconds * 1e-9;
}

class TrialRunner {
 public:
  TrialRunner(const Model& model, double seconds)
      : architecture_(model.architecture),
        predictor_(Processor::cpu, model, {trial_file}),
        seconds_left_(seconds) {}

  // They may take a quarter of the time.
  void try_crystals(const std::vector<Crystal>& crystals, Trials& trials) {
    constexpr std::size_t most_crystals = 6;
    constexpr int most_atoms = 24;
    const double kept_for_runs = 0.75 * seconds_left_;
    for (const Crystal& crystal : crystals) {
      const Frame cell = primitive_cell(
          crystal.frame, crystal.is_at_rest ? tolerance_at_rest : tolerance_when_warm);
      const double usual_predictions = 8 * (6 + 3 * cell.atoms());
      if (!crystal.is_probe &&
          (trials.crystals.size() == most_crystals || cell.atoms() > most_atoms ||
           seconds_left_ - usual_predictions * nominal_seconds(architecture_, cell) <
               kept_for_runs)) {
        continue;
      }
      CrystalTrial trial = try_crystal(crystal, cell);
      if (crystal.is_probe || trial.elasticity.state != Elasticity::State::not_bulk) {
        trials.crystals.push_back(std::move(trial));
      }
    }
  }

  // Takes the frames in turn, each time with new random numbers.
  void try_runs(const std::vector<Frame>& to_heat, bool must_run, Trials& trials) {
    constexpr int most_turns = 4;
    constexpr int fewest_steps = 500;
    ElementSet elements;
    for (int turn = 0; turn < most_turns && !to_heat.empty(); ++turn) {
      const Frame start = of_trial_size(to_heat[turn % to_heat.size()]);
      const bool is_squeezed_too = is_extended(start);
      const double step_seconds =
          nominal_seconds(architecture_, start) * (is_squeezed_too ? 1 + 1 / squeezed_volume : 1);
      const int wanted =
          std::clamp(128'000 / (is_squeezed_too ? 2 : 1) / start.atoms(), 1000, 10'000);
      const int steps = int(std::clamp<double>(seconds_left_ / step_seconds,
                                               must_run && turn == 0 ? 1000 : 0, wanted));
      if (steps < fewest_steps) {
        trials.lacked_time = trials.runs.empty();
        continue;
      }
      seconds_left_ -= steps * step_seconds;
      const double kelvin = hot_kelvin(start);
      Conditions conditions{.kelvin = {kelvin / 10, kelvin}, .steps = steps, .ramp_share = 0.5};
      trials.runs.push_back(run(start, conditions, trials.runs.size()));
      if (is_squeezed_too) {
        conditions.kelvin.last = 0.4 * kelvin;
        conditions.volume.last = squeezed_volume;
        trials.runs.push_back(run(start, conditions, trials.runs.size()));
      }
      trials.lacked_time = false;
      elements |= start.element_set();
    }
    std::ranges::stable_sort(trials.runs, {}, &TrialRun::share_done);
    trials.elements_run = int(elements.count());
  }

 private:
  static constexpr double squeezed_volume = 0.65;

  CrystalTrial try_crystal(const Crystal& crystal, const Frame& cell) {
    CrystalTrial trial{.name = name_of(crystal.frame, crystal.is_probe ? "probe" : "frame"),
                       .must_be_stable = crystal.must_be_stable,
                       .elasticity = {}};
    const double each = nominal_seconds(architecture_, cell);
    try {
      trial.elasticity =
          find_elasticity(cell, crystal.is_at_rest, [&](std::span<const Frame> frames) {
            seconds_left_ -= each * double(frames.size());
            return predictor_.predict(frames, false);
          });
    } catch (const Error&) {
      return trial;  // it shrank past a limit of the neighbour search
    }
    if (trial.elasticity.state != Elasticity::State::not_relaxed) {
      Frame relaxed = crystal.frame;
      deform(relaxed, trial.elasticity.deformation);
      for (int axis = 0; axis < 3; ++axis) {
        const Vector& b = relaxed.cell[(axis + 1) % 3];
        const Vector& c = relaxed.cell[(axis + 2) % 3];
        trial.lengths[axis] = std::sqrt(dot(relaxed.cell[axis], relaxed.cell[axis]));
        trial.angles[axis] =
            std::acos(dot(b, c) / std::sqrt(dot(b, b) * dot(c, c))) * 180 / std::numbers::pi;
      }
      trial.volume_change = relaxed.volume() / crystal.frame.volume() - 1;
    }
    return trial;
  }

  static Frame of_trial_size(Frame frame) {
    constexpr int least_atoms = 32;
    constexpr int many_atoms = 100;
    frame.periodicity_in_doubt = false;  // it has been predicted as its `pbc` says
    if (!is_extended(frame)) {
      return supercell(frame, 1);
    }
    const bool may_shrink = frame.atoms() > many_atoms && is_bulk(frame);
    return supercell(may_shrink ? primitive_cell(frame, tolerance_when_warm) : frame, least_atoms);
  }

  // Lindemann's rule, from the springs that hold the atoms and the lengths of their bonds. The
  // factor puts it at two to three times the melting point.
  double hot_kelvin(const Frame& frame) {
    constexpr double shift = 0.03;  // angstrom
    constexpr double energy_per_stretch = 1.0 / 150;
    Random random{0};
    std::array<Frame, 2> ends{frame, frame};
    std::vector<Vector> directions(frame.atoms());
    std::ranges::generate(directions, [&] { return normal_vector(random); });
    for (int i = 0; i < 3 * frame.atoms(); ++i) {
      ends[0].positions[i / 3][i % 3] += shift * directions[i / 3][i % 3];
      ends[1].positions[i / 3][i % 3] -= shift * directions[i / 3][i % 3];
    }
    const std::vector<Prediction> predicted = predictor_.predict(ends, false);

    constexpr double longest_bond = 4;  // angstrom
    std::vector<double> bond_squares(frame.atoms(), longest_bond * longest_bond);
    for (const Pair& pair : find_pairs(frame, longest_bond, trial_file)) {
      for (const int atom : {pair.i, pair.j}) {
        bond_squares[atom] = std::min<double>(bond_squares[atom], nep::dot(pair.d, pair.d));
      }
    }
    double stretch = 0;  // eV: each spring constant times its bond's square
    double weight = 0;
    for (int i = 0; i < frame.atoms(); ++i) {
      const Vector& u = directions[i];
      stretch += bond_squares[i] *
                 (dot(predicted[1].forces[i], u) - dot(predicted[0].forces[i], u)) / (2 * shift);
      weight += dot(u, u);
    }
    const double kelvin = energy_per_stretch * stretch / weight / boltzmann;
    // The springs of bonds say nothing of where matter that is made of molecules melts.
    const bool is_molecular =
        !is_extended(frame) || 4 * std::ranges::count(frame.elements, 1) >= frame.atoms();
    const double hottest = is_molecular ? 1500 : 6000;
    return std::isfinite(kelvin) ? std::clamp(100 * std::round(kelvin / 100), 300.0, hottest) : 300;
  }

  TrialRun run(const Frame& start, const Conditions& conditions, std::uint64_t number) {
    constexpr std::uint64_t key_of_trials = 0x747269616C;
    Trajectory trajectory(start, conditions, {key_of_trials, number}, trial_file);
    Trajectory::Fate fate = Trajectory::Fate::atoms_merged;
    try {
      advance({&trajectory, 1}, predictor_, conditions.steps);
      fate = trajectory.fate();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): past a limit of the neighbour search
    }
    return {name_of(start), start.atoms(), conditions, fate, trajectory.reading()};
  }

  const Architecture& architecture_;
  Predictor predictor_;
  double seconds_left_;
};

// Any run may have a few seconds, unless it is itself shorter.
double allowed_seconds(const Architecture& architecture, const std::vector<Frame>& frames,
                       std::optional<TrainingWork> training) {
  constexpr double a_few_seconds = 2;
  constexpr double share_of_training = 0.12;
  if (!training || frames.empty()) {
    return a_few_seconds;
  }
  // A step of training costs at least as much as one of MD.
  const Frame typical = supercell(frames[0], 32);
  const double seconds =
      training->atom_steps * nominal_seconds(architecture, typical) / typical.atoms();
  return std::max(std::min(a_few_seconds, seconds), share_of_training * seconds / training->cores);
}

}  // namespace

Trials run_trials(const Model& model, const std::vector<Frame>& to_heat,
                  const std::vector<Crystal>& crystals, std::optional<TrainingWork> training) {
  TrialRunner runner(model, allowed_seconds(model.architecture, to_heat, training));
  Trials trials;
  trials.elements = model.architecture.types();
  runner.try_crystals(crystals, trials);
  runner.try_runs(to_heat, !training, trials);
  return trials;
}

}  // namespace nep
