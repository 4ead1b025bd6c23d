#include "src/train/trainer.hpp"

#include <algorithm>
#include <utility>

#include "src/base/log.hpp"
#include "src/train/extension.hpp"
#include "src/train/initial_network.hpp"

namespace nep {
namespace {

constexpr int max_rollbacks = 8;
constexpr double rate_cut = 0.2;  // for each rollback
constexpr const char* exploded = "the loss exploded";
constexpr int good_states_in_a_run = 50;

bool is_finite(const LossSums& sums) {
  return std::isfinite(sums.loss[target::energy] + sums.loss[target::force] +
                       sums.loss[target::virial]);
}

}  // namespace

Trainer::Trainer(const World& world, FrameStore& store, Gradient& gradient,
                 const TrainingPlan& plan, Network network, TrainProgress progress,
                 PhaseTimes& times)
    : world_(world),
      store_(store),
      gradient_(gradient),
      plan_(plan),
      batch_plan_(plan.groups.total, plan.recipe.global_batch, world.size()),
      batches_(batch_plan_, world.rank(), plan.recipe.seed, plan.groups.first_frame),
      schedule_(plan.recipe, plan.training.counts, batch_plan_.steps_per_epoch()),
      network_(std::move(network)),
      layout_(lay_out_optimizer(network_.shape, plan.recipe, plan.separate_offsets)),
      progress_(std::move(progress)),
      times_(times) {
  if (!progress_.has_begun()) {
    start();
  }
  if (!progress_.last_good) {
    progress_.last_good = state();
  }
  restore(state());
}

// The losses of a network that predicts nothing, over the whole training set.
ByTarget Trainer::label_losses() const {
  const LossSettings settings = loss_settings();
  const std::array<double, virial_size> no_virial{};
  LossSums sums{};
  for (const int i : plan_.training.frames) {
    const PreparedFrame frame = store_.preparer()(store_.frame(i), Geometry::none);
    frame_loss(0, no_virial.data(), frame.atoms(), frame.label, settings, sums);
    for (const ForceLabel& label : frame.force_labels) {
      force_loss({}, label, term_for(target::force, frame.label.is_unusual, settings), sums);
    }
  }
  return plan_.training.counts.mean_losses(world_.sum_of(sums));
}

void Trainer::start() {
  TrainState& state = progress_.state;
  store_.evaluator().set_network(network_);
  if (plan_.recipe.error_limits.follow_the_run) {
    state.schedule.error_limits =
        spread_of(plan_.sample.frames, evaluate_frames(plan_.sample)).limits();
  }
  const LossSums initial = evaluate(plan_.sample);
  state.schedule.recent_losses = plan_.sample.counts.mean_losses(initial);
  std::ranges::transform(label_losses(), state.schedule.recent_losses,
                         progress_.untrained_losses.begin(), std::ranges::max);
  state.parameters = network_.parameters;
  state.optimizer.resize(layout_.state_size);
  if (!is_finite(initial)) {
    give_up();
  }
}

void Trainer::restore(const TrainState& state) {
  world_.agree([&] {
    if (std::ssize(state.optimizer) != layout_.state_size ||
        state.parameters.size() != network_.parameters.size()) {
      fail("the checkpoint's arrays do not fit its settings; --fresh starts again");
    }
  });
  network_.parameters = state.parameters;
  store_.evaluator().set_network(network_);
  optimizer_.reset();  // first, so that two never hold memory at once
  optimizer_ = gradient_.make_optimizer(layout_.blocks, state.optimizer);
  progress_.state = state;
}

bool Trainer::is_done() const {
  return std::ssize(state().epochs) >= plan_.recipe.epochs || state().schedule.stopped_early;
}

std::int64_t Trainer::step_number() const {
  return std::ssize(state().epochs) * batch_plan_.steps_per_epoch() + state().step_in_epoch;
}

double Trainer::fraction_done() const {
  return double(step_number()) / double(plan_.recipe.epochs * batch_plan_.steps_per_epoch());
}

Step Trainer::next_step(std::int64_t ahead) {
  Step step = schedule_.step(step_number() + ahead, state().schedule);
  step.update.rate *= float(std::pow(rate_cut, progress_.rollbacks));
  step.frames = batches_.of(int(state().epochs.size()))[state().step_in_epoch + ahead];
  return step;
}

void Trainer::add_to_spread(std::span<const int> frames, std::span<const LossSums> sums,
                            ErrorSpread& spread) const {
  NEP_ASSERT(frames.size() == sums.size());
  for (std::size_t i = 0; i < frames.size(); ++i) {
    // The frames are scattered, and waiting for each would let a GPU outrun this loop.
    constexpr std::size_t ahead = 16;
    const Frame& later = store_.frame(frames[std::min(i + ahead, frames.size() - 1)]);
    __builtin_prefetch(&later.energy_weight);
    __builtin_prefetch(&later.forces);
    spread.add(store_.frame(frames[i]), sums[i]);
  }
}

ErrorSpread Trainer::spread_of(std::span<const int> frames, std::span<const LossSums> sums) const {
  ErrorSpread spread;
  add_to_spread(frames, sums, spread);
  return world_.sum_of(spread);
}

void Trainer::note_new_stages(std::size_t stages_before) {
  TrainState& state = progress_.state;
  if (const std::size_t stages = state.schedule.stage_starts.size(); stages > stages_before) {
    log::info("Stage {} begins after epoch {}", stages + 1, state.epochs.size());
    state.best_loss = state.lowest_training_loss = INFINITY;  // they had other weights
  }
}

bool Trainer::advance() {
  NEP_ASSERT(!is_done());
  TrainState& state = progress_.state;
  if (state.step_in_epoch == 0) {
    const std::size_t stages = state.schedule.stage_starts.size();
    schedule_.begin_epoch(int(state.epochs.size()), state.schedule);
    note_new_stages(stages);
  }
  const std::int64_t count =
      std::min(plan_.steps_between_polls, batch_plan_.steps_per_epoch() - state.step_in_epoch);
  times_.time("training", [&] {
    std::vector<Step> steps;
    for (std::int64_t i = 0; i < count; ++i) {
      steps.push_back(next_step(i));
    }
    LossSums sums{};
    ErrorSpread spread;
    const auto add = [&](std::span<const int> frames, std::span<const LossSums> losses) {
      sums = sum_of(losses, sums);
      add_to_spread(frames, losses, spread);
    };
    store_.train(*optimizer_, steps, add, times_);
    state.epoch_sums += world_.sum_of(sums);
    state.epoch_errors += world_.sum_of(spread);
  });
  atom_steps_ +=
      plan_.training.counts.atoms * double(count) / double(batch_plan_.steps_per_epoch());
  state.step_in_epoch += count;
  if (!is_sane(state.epoch_sums, plan_.training) || optimizer_->clip_state().failed_steps > 0) {
    roll_back(exploded);
    return false;
  }
  if (state.step_in_epoch < batch_plan_.steps_per_epoch()) {
    return false;
  }
  end_epoch();
  if (const char* const fault = is_done() ? fault_of_final_weights() : nullptr) {
    roll_back(fault);
    return false;
  }
  return true;
}

// Part of an epoch is judged as if the rest had no errors: it may have met the worst frames first.
bool Trainer::is_sane(const LossSums& sums, const FrameSet& set) const {
  const ScheduleState& now = state().schedule;
  const double loss = schedule_.total(set.counts.mean_losses(sums), now);
  const double untrained = schedule_.total(progress_.untrained_losses, now);
  return loss <=
         std::clamp(100 * state().lowest_training_loss, untrained / 10, 2 * untrained) + 1e-2;
}

// Too high a rate can also saturate every neuron, which leaves the loss flat at the untrained one.
bool Trainer::has_learned(const ByTarget& losses) const {
  const ScheduleState& now = state().schedule;
  return schedule_.total(losses, now) < schedule_.total(progress_.untrained_losses, now) / 4;
}

// No later step would show what the last ones did. A poor fit at an ordinary rate is the data's.
const char* Trainer::fault_of_final_weights() {
  constexpr double highest_ordinary_rate = 0.03;
  const LossSums sums = evaluate(plan_.sample);
  if (!is_sane(sums, plan_.sample)) {
    return exploded;
  }
  const double rate = std::ranges::max(plan_.recipe.stages, {}, &Stage::rate).rate *
                      std::pow(rate_cut, progress_.rollbacks);
  const bool may_be_saturated = progress_.rollbacks > 0 && rate > highest_ordinary_rate;
  return may_be_saturated && !has_learned(plan_.sample.counts.mean_losses(sums))
             ? "the loss was still near the untrained one"
             : nullptr;
}

void Trainer::roll_back(const char* fault) {
  const std::size_t failed_epoch = state().epochs.size() + (state().step_in_epoch > 0 ? 1 : 0);
  restore(*progress_.last_good);
  if (std::ssize(state().epochs) < last_common_epoch(plan_.recipe)) {
    progress_.branch.reset();
  }
  if (++progress_.rollbacks > max_rollbacks) {
    give_up();
  }
  log::warn("{} in epoch {}. Rolling back to the start of epoch {}, at {:.2g} times the rate",
            fault, failed_epoch, state().epochs.size() + 1,
            std::pow(rate_cut, progress_.rollbacks));
}

void Trainer::give_up() {
  constexpr std::size_t frames_named = 5;
  struct Suspect {
    double loss;
    std::array<char, 256> place;
  };
  const auto keep_worst = [&](std::vector<Suspect>& suspects) {
    std::ranges::stable_sort(suspects, std::greater(), &Suspect::loss);
    suspects.resize(std::min(suspects.size(), frames_named));
  };
  const std::vector<int>& frames = plan_.training.frames;
  const std::vector<LossSums> sums = store_.evaluate(frames, loss_settings());
  std::vector<Suspect> suspects;
  for (const int i : frames) {
    const double loss = schedule_.total(plan_.training.counts.mean_losses(sums[i]), {});
    const Frame& frame = store_.frame(i);
    Suspect& suspect = suspects.emplace_back(Suspect{std::isnan(loss) ? INFINITY : loss, {}});
    Place{store_.preparer().file_of(frame), frame.line, frame.number}.text().copy(
        suspect.place.data(), suspect.place.size() - 1);
    keep_worst(suspects);
  }
  suspects = world_.gather_items(suspects);
  keep_worst(suspects);
  std::string message =
      "the loss keeps exploding, so no model is saved from these steps. Lower `lr`, or check the "
      "frames with the largest losses:";
  for (const Suspect& suspect : suspects) {
    message += fmt::format("\n  {}: {:.3g}", suspect.place.data(), suspect.loss);
  }
  throw AgreedError(message);
}

std::vector<LossSums> Trainer::evaluate_frames(const FrameSet& set) {
  evaluated_atoms_ += set.counts.atoms;
  return times_.time("evaluation", [&] { return store_.evaluate(set.frames, loss_settings()); });
}

LossSums Trainer::evaluate(const FrameSet& set) {
  return world_.sum_of(sum_of(evaluate_frames(set)));
}

void Trainer::end_epoch() {
  TrainState& state = progress_.state;
  const int done = int(state.epochs.size()) + 1;
  const LossSums sums = std::exchange(state.epoch_sums, {});
  const ByTarget training = plan_.training.counts.mean_losses(sums);
  const double training_loss = schedule_.total(training, state.schedule);
  state.step_in_epoch = 0;
  state.lowest_training_loss = std::min(state.lowest_training_loss, training_loss);

  EpochRecord record{training_loss, plan_.training.counts.rmse(sums), {}};
  ByTarget held_out = training;
  const bool judged = !plan_.test.exists() || done == 1 || done % plan_.test_interval == 0;
  if (!judged) {
    record.loss = state.epochs.back().loss;
    record.test_rmse = state.epochs.back().test_rmse;
  } else if (plan_.test.exists()) {
    const LossSums test = evaluate(plan_.test);
    held_out = plan_.test.counts.mean_losses(test);
    record.loss = schedule_.total(held_out, state.schedule);
    record.test_rmse = plan_.test.counts.rmse(test);
  }
  state.epochs.push_back(record);
  if (judged && record.loss < state.best_loss) {
    state.best_loss = record.loss;
    state.best_parameters = store_.evaluator().parameters();
  }
  update_average();

  const Monitored losses{training, plan_.test_is_validation ? held_out : training, held_out};
  const std::size_t stages = state.schedule.stage_starts.size();
  schedule_.end_epoch(done, losses, state.schedule);
  note_new_stages(stages);
  state.schedule.error_limits = std::exchange(state.epoch_errors, {}).limits();
  if (done == last_common_epoch(plan_.recipe) && !is_done()) {
    progress_.branch = progress().state;
  }
  if (done % std::max(1, plan_.recipe.epochs / good_states_in_a_run) == 0 && !is_done()) {
    keep_if_good();
  }
}

void Trainer::update_average() {
  TrainState& state = progress_.state;
  if (!plan_.recipe.average || std::ssize(state.epochs) <= epochs_before_average(plan_.recipe)) {
    return;
  }
  const std::vector<float> parameters = store_.evaluator().parameters();
  state.average_parameters.resize(parameters.size());
  const float share = 1.F / float(++state.averaged_epochs);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    state.average_parameters[i] += share * (parameters[i] - state.average_parameters[i]);
  }
}

// An epoch's loss does not show what its last steps did, so the next batch is tried too.
void Trainer::keep_if_good() {
  const Step step = next_step();
  ByTarget losses = plan_.training.counts.mean_losses(
      world_.sum_of(sum_of(store_.evaluate(step.frames, step.loss))));
  for (double& loss : losses) {
    loss *= double(batch_plan_.steps_per_epoch());
  }
  if (has_learned(losses) && has_learned(state().schedule.recent_losses)) {
    progress_.last_good = progress().state;
  }
}

const TrainProgress& Trainer::progress() {
  progress_.state.parameters = store_.evaluator().parameters();
  progress_.state.optimizer = optimizer_->state();
  return progress_;
}

Network Trainer::present_network() {
  Network network = network_;
  network.parameters = store_.evaluator().parameters();
  share_coefficients(plan_.is_unseen, network);
  return network;
}

Network Trainer::finished_network(const std::vector<float>& parameters) {
  Network network = network_;
  network.parameters = parameters;
  share_coefficients(plan_.is_unseen, network);
  store_.evaluator().set_network(network);
  const std::vector<LossSums> sums = evaluate_frames(plan_.sample);
  std::vector<WeightedValue> errors;
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const double weight = energy_weight_of(store_.frame(plan_.sample.frames[i]));
    errors.push_back({sums[i].energy_bias / weight, weight});
  }
  const bool found_no_outlier = plan_.recipe.error_limits.follow_the_run &&
                                state().schedule.error_limits[target::energy] == 0;
  const double shift = robust_mean(world_.gather_items(errors), !found_no_outlier);
  for (int t = 0; t < network.shape.types; ++t) {
    network.parameters[network.shape.energy_offset(t)] -= float(shift);
  }
  return network;
}

std::vector<LossSums> Trainer::training_errors(const Network& network) {
  store_.evaluator().set_network(network);
  return evaluate_frames(plan_.training);
}

void Trainer::record_final(const Network& network) {
  TrainState& state = progress_.state;
  EpochRecord& record = state.epochs.back();
  store_.evaluator().set_network(network);
  LossSums sums = evaluate(plan_.sample);
  record.training_rmse = plan_.sample.counts.rmse(sums);
  const FrameSet& monitored = plan_.test.exists() ? plan_.test : plan_.sample;
  if (plan_.test.exists()) {
    sums = evaluate(plan_.test);
    record.test_rmse = plan_.test.counts.rmse(sums);
  }
  record.loss = schedule_.total(monitored.counts.mean_losses(sums), state.schedule);
  if (record.loss <= state.best_loss) {
    state.best_loss = record.loss;
    state.best_parameters = network.parameters;
  }
}

}  // namespace nep
