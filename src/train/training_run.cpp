#include "src/train/training_run.hpp"

#include <algorithm>
#include <numeric>

#include "src/backend/predictor.hpp"
#include "src/base/log.hpp"
#include "src/base/random.hpp"
#include "src/config/model_settings.hpp"
#include "src/model/nep_txt.hpp"
#include "src/parallel/file_shard.hpp"
#include "src/train/fine_tuning.hpp"
#include "src/train/initial_network.hpp"
#include "src/train/memory_plan.hpp"

namespace nep {

TrainingRun::TrainingRun(const World& world, const Device& device, const Settings& settings,
                         Frames frames, const Recipe& recipe, const Checkpoint& earlier,
                         PhaseTimes& times)
    : world_(world), device_(device), settings_(settings), held_back_(std::move(frames.held_back)) {
  plan_.recipe = recipe;
  plan_.training.counts = frames.training_counts;
  plan_.test.counts = frames.test_counts;
  std::vector<Frame> own = deal(std::move(frames.training));
  number_frames(own, frames.test.size());
  std::ranges::move(frames.test, std::back_inserter(own));
  const std::span<const Frame> training = std::span(own).first(plan_.training.frames.size());
  set_pace(frames);

  Architecture& architecture = model_.architecture;
  world.agree([&] { architecture = settings.requested.for_elements(frames.elements); });
  const OffsetFit fit(world, architecture, training);
  choose_model(frames.elements, fit.tells_elements_apart());
  evaluator_ = make_evaluator(device.processor(), architecture, Purpose::train);
  all_reduce_ = device.make_all_reduce(device.processor());
  gradient_ = evaluator_->make_gradient(*all_reduce_);
  const Stopwatch surveying;
  survey_ = survey_frames(
      world, own, training.size(),
      FramePreparer(architecture, std::vector<double>(architecture.types()), settings.xyz_files()),
      *evaluator_, architecture.types());
  times["neighbours"] = surveying.seconds();
  times.time("audit", [&] { run_audit(own, fit); });
  set_neighbour_counts();
  find_unseen_pairs();

  const std::vector<double> old_offsets = model_.offsets;
  if (earlier.offsets.empty()) {
    fit_offsets(training, fit);
  } else {
    model_.offsets = earlier.offsets;
  }
  shift_replayed_energies(own, old_offsets);
  shift_replayed_energies(held_back_, old_offsets);
  if (settings.parent && earlier.offsets.empty()) {
    log_errors("Before fine-tuning, with refitted offsets, on the training set",
               errors_of(world, device, model_, training, settings.xyz_files()));
  }

  const MemoryPlan memory =
      plan_memory(world, device, settings.options.memory_bytes, own, training.size(), survey_,
                  architecture.shape(),
                  std::int64_t(std::ceil(frames.training_counts.frames / recipe.global_batch)));
  store_.emplace(*evaluator_,
                 FramePreparer(architecture, model_.offsets, settings.xyz_files(),
                               force_weighting(settings.nep_in, architecture)),
                 std::move(own), memory.cached_frames, memory.window_atoms);
  start_network(earlier);
}

// Sends each frame to the rank that owns its track, and returns this rank's in the tracks' order.
std::vector<Frame> TrainingRun::deal(std::vector<Frame> training) const {
  // Frames are numbered through the training file and then the replay file, on any ranks.
  const auto key_of = [](const Frame& frame) {
    return std::int64_t(frame.source) << 56U | frame.number;
  };
  std::vector<std::int64_t> keys;
  std::vector<int> atoms;
  keys.reserve(std::size_t(plan_.training.counts.frames));
  atoms.reserve(keys.capacity());
  for (const Source source : {Source::training, Source::replay}) {
    std::vector<std::int64_t> own_keys;
    std::vector<int> own_atoms;
    for (const Frame& frame : training) {
      if (frame.source == source) {
        own_keys.push_back(key_of(frame));
        own_atoms.push_back(frame.atoms());
      }
    }
    std::ranges::copy(world_.gather_items(own_keys), std::back_inserter(keys));
    std::ranges::copy(world_.gather_items(own_atoms), std::back_inserter(atoms));
  }
  const std::vector<BatchPlan::Seat> seats =
      BatchPlan(std::ssize(keys), plan_.recipe.global_batch, world_.size()).deal(atoms);
  const auto seat_of = [&](const Frame& frame) {
    return seats[std::ranges::lower_bound(keys, key_of(frame)) - keys.begin()];
  };
  std::vector<int> owners;
  owners.reserve(training.size());
  for (const Frame& frame : training) {
    owners.push_back(seat_of(frame).rank);
  }
  std::vector<Frame> arrived = send_to_owners(world_, std::move(training), owners);
  for (std::size_t i = 0; i < arrived.size(); ++i) {
    for (std::size_t seat = 0; (seat = seat_of(arrived[i]).index) != i;) {
      std::swap(arrived[i], arrived[seat]);
    }
  }
  return arrived;
}

void TrainingRun::number_frames(const std::vector<Frame>& training, std::size_t test_frames) {
  constexpr double sample_atoms = 5e5;
  constexpr double fewest_sample_frames = 1000;
  const LabelCounts& all = plan_.training.counts;
  const auto stride = std::uint64_t(
      std::max(1.0, std::min(all.atoms / sample_atoms, all.frames / fewest_sample_frames)));
  for (int i = 0; i < int(training.size()); ++i) {
    plan_.training.frames.push_back(i);
    if (mix_bits(training[i].number) % stride == 0) {
      plan_.sample.frames.push_back(i);
      plan_.sample.counts.add(training[i]);
    }
  }
  plan_.sample.counts = world_.sum_of(plan_.sample.counts);
  plan_.test.frames.resize(test_frames);
  std::iota(plan_.test.frames.begin(), plan_.test.frames.end(), int(training.size()));
}

void TrainingRun::set_pace(const Frames& frames) {
  const Recipe& recipe = plan_.recipe;
  const LabelCounts& training = frames.training_counts;
  plan_.test_is_validation = settings_.options.valid_ratio.has_value();
  // A test set that is larger than the training set would take most of the time.
  const bool steers =
      recipe.early_stop > 0 || (plan_.test_is_validation && recipe.scheduler == Scheduler::plateau);
  if (!steers && frames.test_counts.atoms > training.atoms / 2 && recipe.epochs > 20) {
    plan_.test_interval =
        std::min(int(std::ceil(2 * frames.test_counts.atoms / training.atoms)), recipe.epochs / 20);
  }

  if (plan_.test_interval > 1) {
    log::info("The test errors in loss.out are renewed every {} epochs", plan_.test_interval);
  }
  // A fraction of a second, so that a signal is answered in time.
  const double atoms_between_polls = (device_.is_gpu() ? 4e6 : 3e4) * world_.size();
  const double step_atoms = training.atoms / training.frames * recipe.global_batch;
  plan_.steps_between_polls =
      std::int64_t(std::clamp(atoms_between_polls / step_atoms, 1.0, 2000.0));
}

bool TrainingRun::is_inherited(int type) const {
  return settings_.parent &&
         settings_.parent->architecture.type_of(model_.architecture.elements[type]) >= 0;
}

// Offsets that differ take one of nep.txt's neurons, or one more than a parent has.
void TrainingRun::choose_model(const std::vector<int>& elements, bool compositions_differ) {
  Architecture& architecture = model_.architecture;
  if (!settings_.parent) {
    plan_.separate_offsets = compositions_differ && architecture.neurons > 1;
    architecture.neurons -= plan_.separate_offsets ? 1 : 0;
    model_.network =
        random_network(architecture.shape(), plan_.recipe.seed, plan_.recipe.types_share_steps);
    model_.offsets.assign(architecture.types(), 0);
  } else {
    model_ = adapt_model(*settings_.parent, elements);
    const bool offsets_differ =
        std::ranges::count(model_.offsets, model_.offsets[0]) < architecture.types();
    plan_.separate_offsets = architecture.types() > 1 && architecture.neurons < md_limit::neurons;
    world_.agree([&] {
      if (architecture.neurons + (offsets_differ ? 1 : 0) > md_limit::neurons) {
        fail("as nep4 the model would have more than the {} neurons that GPUMD and NEP_CPU hold",
             md_limit::neurons);
      }
      if (const std::optional<Objection> objection = architecture.md_objection()) {
        Place{settings_.options.finetune}.fail("{}", objection->text);
      }
    });
  }
  if (compositions_differ && !plan_.separate_offsets) {
    log::warn("no neuron is free to carry an energy offset for each element, so they share one");
  }
}

void TrainingRun::run_audit(std::span<const Frame> frames, const OffsetFit& fit) {
  const Architecture& architecture = model_.architecture;
  const std::size_t training = plan_.training.frames.size();
  std::vector<double> energies(training);
  std::ranges::transform(frames.first(training), energies.begin(), &Frame::energy);
  const ByElement fitted = architecture.by_element(fit.solve(energies, true));
  std::vector<FrameClues> clues = std::move(survey_.clues);
  for (std::size_t i = 0; i < frames.size(); ++i) {
    clues[i].energy_above_fit = frames[i].energy / frames[i].atoms() - frames[i].mean_of(fitted);
  }

  audit_ = audit_frames(world_, frames, training, clues, settings_.xyz_files());
  for (int t = 0; t < architecture.types(); ++t) {
    for (int u = t; u < architecture.types(); ++u) {
      if (const double distance = survey_.shortest.between(t, u); std::isfinite(distance)) {
        audit_.shortest_distances.emplace_back(architecture.pair_name(t, u), distance);
      }
    }
  }
  log_audit(audit_);
}

void TrainingRun::fit_offsets(std::span<const Frame> training, const OffsetFit& fit) {
  std::vector<double> energies;
  if (settings_.parent) {
    ParentErrors errors = judge_parent(world_, device_, model_, training, settings_.xyz_files(),
                                       element_set(settings_.parent->architecture.elements));
    check_units(errors);
    energies = std::move(errors.energy_residuals);
  } else {
    for (std::size_t i = 0; i < training.size(); ++i) {
      energies.push_back(training[i].energy - survey_.zbl_energy[i]);
    }
  }
  const std::vector<double> changes = fit.solve(energies, plan_.separate_offsets);
  std::ranges::transform(model_.offsets, changes, model_.offsets.begin(), std::plus());
}

// Replayed labels are on the parent's energy zero, which the new offsets have left.
void TrainingRun::shift_replayed_energies(std::span<Frame> frames,
                                          const std::vector<double>& old_offsets) const {
  for (Frame& frame : frames) {
    for (int i = 0; frame.source == Source::replay && i < frame.atoms(); ++i) {
      const int type = model_.architecture.type_of(frame.elements[i]);
      frame.energy += model_.offsets[type] - old_offsets[type];
    }
  }
}

void TrainingRun::set_neighbour_counts() {
  constexpr double default_headroom = 1.5;
  const NeighbourCounts most = survey_.most_neighbours;
  if (most.radial > md_limit::radial_neighbours) {
    throw AgreedError(fmt::format(
        "a training atom has {} neighbours within the radial cutoff, but GPUMD runs only models "
        "with at most {}. Lower the cutoff",
        most.radial, md_limit::radial_neighbours));
  }
  const double headroom = settings_.nep_in.real("neighbor_headroom").value_or(default_headroom);
  const auto scaled = [&](int count, int of_parent) {
    return std::min(md_limit::radial_neighbours,
                    std::max({1, of_parent, int(std::ceil(count * headroom))}));
  };
  model_.neighbours = {scaled(most.radial, model_.neighbours.radial),
                       scaled(most.angular, model_.neighbours.angular)};
}

void TrainingRun::find_unseen_pairs() {
  constexpr int most_listed = 40;
  const Architecture& architecture = model_.architecture;
  const int types = architecture.types();
  std::string names;
  int count = 0;
  for (int t = 0; t < types; ++t) {
    for (int u = 0; u < types; ++u) {
      const bool unseen =
          std::isinf(survey_.shortest.between(t, u)) && !(is_inherited(t) && is_inherited(u));
      plan_.is_unseen.push_back(unseen);
      if (unseen && t <= u && ++count <= most_listed) {
        names += " " + architecture.pair_name(t, u);
      }
    }
  }
  if (count > 0) {
    log::warn(
        "{} pairs of elements never meet in the training frames, and get shared coefficients. "
        "Do not trust MD in which they meet:{}{}",
        count, names, count > most_listed ? " and the others in element_pairs.tsv" : "");
  }
}

void TrainingRun::start_network(const Checkpoint& earlier) {
  if (!earlier.state.parameters.empty()) {
    model_.network.mean = earlier.mean;
    model_.network.scale = earlier.scale;
    model_.scaler = earlier.scaler;
    return;
  }
  normalize_inputs(world_, *store_, plan_.sample.frames, settings_.parent.has_value(), model_);
  if (settings_.nep_in.is_on("import_q_scaler") && !settings_.parent) {
    world_.agree([&] {
      const std::string path = settings_.nep_in.beside("nep.txt");
      const std::vector<float> imported = read_nep_txt(path).scaler;
      if (imported.size() != model_.scaler.size() || std::ranges::count(imported, 0.F) > 0) {
        Place{path}.fail("import_q_scaler needs {} scales that are not 0", model_.scaler.size());
      }
      model_.scaler = imported;
    });
  }
}

void TrainingRun::check_gpu_gradient() {
  constexpr int most_frames = 4;
  Step step = Schedule(plan_.recipe, plan_.training.counts, 1).step(0, {});
  std::vector<PreparedFrame> prepared;
  for (int i = 0; i < std::min(most_frames, int(plan_.training.frames.size())); ++i) {
    step.frames.push_back(i);
    prepared.push_back(store_->preparer()(store_->frame(i), Geometry::pairs));
  }
  const std::unique_ptr<Evaluator> cpu =
      make_evaluator(Processor::cpu, model_.architecture, Purpose::train);
  cpu->load(prepared, Keep::pairs);
  cpu->set_network(model_.network);
  evaluator_->set_network(model_.network);
  const std::vector<float> expected =
      cpu->make_gradient(*device_.make_all_reduce(Processor::cpu))->of(step).values;
  const std::vector<float> actual = store_->gradient_of(*gradient_, step);
  const auto in_units = [&](const std::vector<float>& gradient) {
    std::vector<double> values(gradient.size());
    std::ranges::transform(gradient, values.begin(),
                           [&](float g) { return g / step.gradient_unit; });
    return values;
  };
  world_.agree([&] { check_against_cpu(in_units(actual), in_units(expected), "gradient"); });
}

}  // namespace nep
