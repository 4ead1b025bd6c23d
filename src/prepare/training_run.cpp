#include "src/prepare/training_run.hpp"

#include <algorithm>
#include <numeric>

#include "src/base/log.hpp"
#include "src/base/random.hpp"
#include "src/prepare/dealing.hpp"
#include "src/prepare/fine_tuning.hpp"
#include "src/prepare/memory_plan.hpp"
#include "src/prepare/starting_model.hpp"
#include "src/train/initial_network.hpp"

namespace nep {
namespace {

FrameSet numbered_set(std::size_t first, std::size_t count, const LabelCounts& counts) {
  FrameSet set{std::vector<int>(count), counts};
  std::iota(set.frames.begin(), set.frames.end(), int(first));
  return set;
}

FrameSet sample_of(const World& world, std::span<const Frame> training, const LabelCounts& all) {
  constexpr double sample_atoms = 5e5;
  constexpr double fewest_sample_frames = 1000;
  const auto stride = std::uint64_t(
      std::max(1.0, std::min(all.atoms / sample_atoms, all.frames / fewest_sample_frames)));
  FrameSet sample;
  for (int i = 0; i < std::ssize(training); ++i) {
    if (mix_bits(training[i].number) % stride == 0) {
      sample.frames.push_back(i);
      sample.counts.add(training[i]);
    }
  }
  sample.counts = world.sum_of(sample.counts);
  return sample;
}

// A test set that is larger than the training set would take most of the time.
int test_interval(const Recipe& recipe, const Frames& frames, bool test_is_validation) {
  const double training_atoms = frames.training_counts.atoms;
  const double test_atoms = frames.test_counts.atoms;
  const bool steers =
      recipe.early_stop > 0 || (test_is_validation && recipe.scheduler == Scheduler::plateau);
  if (steers || test_atoms <= training_atoms / 2 || recipe.epochs < 40) {
    return 1;
  }
  const int interval =
      std::min(int(std::ceil(2 * test_atoms / training_atoms)), recipe.epochs / 20);
  log::info("The test errors in loss.out are renewed every {} epochs", interval);
  return interval;
}

// A fraction of a second, so that a signal is answered in time.
std::int64_t steps_between_polls(const Machine& machine, const LabelCounts& training,
                                 int global_batch) {
  const double atoms_between_polls = (machine.device.is_gpu() ? 4e6 : 3e4) * machine.world.size();
  const double step_atoms = training.atoms / training.frames * global_batch;
  return std::int64_t(std::clamp(atoms_between_polls / step_atoms, 1.0, 2000.0));
}

// The first `training` frames are the training frames.
Audit audit_of(const World& world, const Config& config, const Architecture& architecture,
               std::span<const Frame> frames, std::size_t training, const Survey& survey,
               const OffsetFit& fit) {
  std::vector<double> energies(training);
  std::ranges::transform(frames.first(training), energies.begin(), &Frame::energy);
  const ByElement fitted = architecture.by_element(fit.solve(energies, true));
  std::vector<FrameClues> clues = survey.clues;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    clues[i].energy_above_fit = frames[i].energy / frames[i].atoms() - frames[i].mean_of(fitted);
  }

  Audit audit = audit_frames(world, frames, training, clues, config.xyz_files());
  for (int t = 0; t < architecture.types(); ++t) {
    for (int u = t; u < architecture.types(); ++u) {
      if (const double distance = survey.shortest.between(t, u); std::isfinite(distance)) {
        audit.shortest_distances.emplace_back(architecture.pair_name(t, u), distance);
      }
    }
  }
  log_audit(audit);
  return audit;
}

std::vector<Frame> marked(std::vector<Frame> frames, const std::vector<bool>& is_unusual) {
  for (std::size_t i = 0; i < frames.size(); ++i) {
    frames[i].is_unusual = is_unusual[i];
  }
  return frames;
}

// Replayed labels are on the parent's energy zero, which the new offsets have left.
std::vector<Frame> on_new_zero(std::vector<Frame> frames, const Model& parent,
                               const std::vector<double>& offsets) {
  for (Frame& frame : frames) {
    for (int i = 0; frame.source == Source::replay && i < frame.atoms(); ++i) {
      const int type = parent.architecture.type_of(frame.elements[i]);
      frame.energy += offsets[type] - parent.offsets[type];
    }
  }
  return frames;
}

std::unique_ptr<TrainingBackend> load_backend(const Machine& machine,
                                              std::unique_ptr<Evaluator> evaluator,
                                              FramePreparer preparer, std::vector<Frame> frames,
                                              const MemoryPlan& memory) {
  Evaluator& loaded = *evaluator;
  std::unique_ptr<AllReduce> all_reduce =
      machine.device.make_all_reduce(machine.device.processor());
  std::unique_ptr<Gradient> gradient = loaded.make_gradient(*all_reduce);
  std::optional<FrameStore> store;
  machine.world.agree([&] {
    store.emplace(loaded, std::move(preparer), std::move(frames), memory.cached_frames,
                  memory.window_atoms);
  });
  return std::make_unique<TrainingBackend>(TrainingBackend{
      std::move(evaluator), std::move(all_reduce), std::move(gradient), std::move(*store)});
}

Model with_normalization(Model model, const Normalization& earlier) {
  model.network.mean = earlier.mean;
  model.network.scale = earlier.scale;
  model.scaler = earlier.scaler;
  return model;
}

Model normalized(const World& world, const Config& config, Model model, FrameStore& store,
                 const FrameSet& sample) {
  normalize_inputs(world, store, sample.frames, config.parent.has_value(), model);
  if (!config.imported_scaler.empty()) {
    model.scaler = config.imported_scaler;
  }
  return model;
}

}  // namespace

TrainingRun prepare_run(const Machine& machine, const Config& config, const RunSettings& settings,
                        Frames frames, const std::optional<Normalization>& earlier,
                        PhaseTimes& times) {
  const auto& [world, device, backend_bytes] = machine;
  const Recipe& recipe = settings.recipe;
  DealtFrames dealt =
      deal_frames(world, std::move(frames.training), own_group, recipe.global_batch);
  const std::size_t training_count = dealt.frames.size();
  std::vector<Frame> own =
      std::move(dealt.frames);  // the training frames, and then the test frames
  std::ranges::move(frames.test, std::back_inserter(own));
  const std::span<const Frame> training = std::span(own).first(training_count);

  const OffsetFit fit(world, settings.architecture, training);
  const StartingModel start = choose_model(world, config, settings, fit.tells_elements_apart());
  const Architecture& architecture = start.model.architecture;
  std::unique_ptr<Evaluator> evaluator =
      make_evaluator(device.processor(), architecture, Purpose::train);
  const Survey survey = times.time("neighbours", [&] {
    const FramePreparer preparer(architecture, std::vector<double>(architecture.types()),
                                 config.xyz_files());
    return survey_frames(machine.world, own, training_count, preparer, *evaluator,
                         architecture.types());
  });
  Audit audit = times.time("audit", [&] {
    return audit_of(machine.world, config, architecture, own, training_count, survey, fit);
  });

  Model model = start.model;
  model.neighbours =
      neighbour_counts(survey.most_neighbours, model.neighbours, recipe.neighbour_headroom);
  model.offsets = earlier ? earlier->offsets
                          : fitted_offsets(world, device, config, start, training, survey, fit);
  const bool test_is_validation = config.options.valid_ratio.has_value();
  TrainingPlan plan{
      .recipe = recipe,
      .training = numbered_set(0, training_count, frames.training_counts),
      .test = numbered_set(training_count, own.size() - training_count, frames.test_counts),
      .groups = std::move(dealt.groups),
      .sample = sample_of(world, training, frames.training_counts),
      .test_is_validation = test_is_validation,
      .separate_offsets = start.separate_offsets,
      .test_interval = test_interval(recipe, frames, test_is_validation),
      .steps_between_polls =
          steps_between_polls(machine, frames.training_counts, recipe.global_batch),
      .is_unseen = find_unseen_pairs(architecture, survey.shortest, config.parent)};

  std::vector<Frame> shifted = on_new_zero(std::move(own), start.model, model.offsets);
  const std::vector<bool> is_unusual = find_unusual_frames(
      world, shifted, training_count, survey.packings, architecture.by_element(model.offsets));
  std::vector<Frame> labelled = marked(std::move(shifted), is_unusual);
  if (config.parent && !earlier) {
    log_errors("Before fine-tuning, with refitted offsets, on the training set",
               errors_of(world, device, model, std::span(labelled).first(training_count),
                         config.xyz_files()));
  }
  const MemoryPlan memory =
      plan_memory(world, {backend_bytes, !device.is_gpu(), evaluator->memory_needs()}, labelled,
                  training_count, survey, architecture.shape(), plan.steps_per_epoch());
  std::unique_ptr<TrainingBackend> backend =
      load_backend(machine, std::move(evaluator),
                   FramePreparer(architecture, model.offsets, config.xyz_files(),
                                 {recipe.type_weights, recipe.force_delta}),
                   std::move(labelled), memory);
  model = earlier ? with_normalization(model, *earlier)
                  : normalized(world, config, model, backend->store, plan.sample);
  return {.plan = std::move(plan),
          .model = model,
          .shortest = survey.shortest,
          .audit = std::move(audit),
          .unreplayed = on_new_zero(std::move(frames.unreplayed), start.model, model.offsets),
          .backend = std::move(backend)};
}

void check_gpu_gradient(const Machine& machine, const TrainingRun& run) {
  constexpr int most_frames = 4;
  FrameStore& store = run.backend->store;
  Minibatch batch = Schedule(run.plan.recipe, run.plan.training.counts, 1).step(0, {});
  std::vector<PreparedFrame> prepared;
  for (int i = 0; i < std::min(most_frames, int(run.plan.training.frames.size())); ++i) {
    batch.frames.push_back(i);
    prepared.push_back(store.preparer()(store.frame(i), Geometry::pairs));
  }
  const std::unique_ptr<Evaluator> cpu =
      make_evaluator(Processor::cpu, run.model.architecture, Purpose::train);
  cpu->load(prepared, Keep::pairs);
  cpu->set_network(run.model.network);
  store.evaluator().set_network(run.model.network);
  const std::unique_ptr<AllReduce> over_mpi = machine.device.make_all_reduce(Processor::cpu);
  const auto in_units = [&](const std::vector<float>& gradient) {
    std::vector<double> values(gradient.size());
    std::ranges::transform(gradient, values.begin(),
                           [&](float g) { return g / batch.gradient_unit; });
    return values;
  };
  const std::vector<double> expected = in_units(cpu->make_gradient(*over_mpi)->of(batch).values);
  const std::vector<double> actual = in_units(store.gradient_of(*run.backend->gradient, batch));
  machine.world.agree([&] { check_against_cpu(actual, expected, "gradient"); });
}

}  // namespace nep
