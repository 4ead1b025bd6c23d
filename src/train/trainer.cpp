#include "src/train/trainer.hpp"

#include <algorithm>
#include <utility>

#include "src/base/log.hpp"
#include "src/train/initial_network.hpp"

namespace nep {
namespace {

constexpr int max_rollbacks = 8;
constexpr double rate_cut = 0.2;  // for each rollback
constexpr int good_states_in_a_run = 50;

bool is_finite(const LossSums& sums) {
  return std::isfinite(sums.loss[target::energy] + sums.loss[target::force] +
                       sums.loss[target::virial]);
}

}  // namespace

Trainer::Trainer(const World& world, FrameStore& store, Gradient& gradient,
                 const TrainingPlan& plan, Network network, Checkpoint checkpoint,
                 PhaseTimes& times)
    : world_(world),
      store_(store),
      gradient_(gradient),
      plan_(plan),
      batch_plan_(std::int64_t(plan.training.counts.frames), plan.recipe.global_batch,
                  world.size()),
      schedule_(plan.recipe, plan.training.counts, batch_plan_.steps_per_epoch()),
      network_(std::move(network)),
      layout_(lay_out_optimizer(network_.shape, plan.recipe, plan.separate_offsets)),
      checkpoint_(std::move(checkpoint)),
      times_(times) {
  if (state().parameters.empty()) {
    start();
  }
  if (!checkpoint_.last_good) {
    checkpoint_.last_good = state();
  }
  restore(state());
}

// The losses of a network that predicts nothing, over the whole training set.
ByTarget Trainer::label_losses() const {
  const LossSettings settings = schedule_.step(0, {}).loss;
  const std::array<double, virial_size> no_virial{};
  LossSums sums{};
  for (const int i : plan_.training.frames) {
    const PreparedFrame frame = store_.preparer()(store_.frame(i), Geometry::none);
    frame_loss(0, no_virial.data(), frame.atoms(), frame.label, settings, sums);
    for (const ForceLabel& label : frame.force_labels) {
      force_loss({}, label, settings, sums);
    }
  }
  return plan_.training.counts.mean_losses(world_.sum_of(sums));
}

void Trainer::start() {
  const ByTarget of_labels = label_losses();
  store_.evaluator().set_network(network_);
  const LossSums initial = evaluate(plan_.sample);
  const ByTarget of_network = plan_.sample.counts.mean_losses(initial);
  for (int i = 0; i < target::count; ++i) {
    checkpoint_.untrained_losses[i] = std::max(of_labels[i], of_network[i]);
  }
  TrainState& state = checkpoint_.state;
  state.schedule = schedule_.start(of_network);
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
  checkpoint_.state = state;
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
  if (const int epoch = int(state().epochs.size()); batches_epoch_ != epoch) {
    batches_ = batch_plan_.batches(world_.rank(), plan_.recipe.seed, epoch);
    batches_epoch_ = epoch;
  }
  Step step = schedule_.step(step_number() + ahead, state().schedule);
  step.update.rate *= float(std::pow(rate_cut, checkpoint_.rollbacks));
  step.frames = batches_[state().step_in_epoch + ahead];
  return step;
}

bool Trainer::advance() {
  TrainState& state = checkpoint_.state;
  const std::int64_t count =
      std::min(plan_.steps_between_polls, batch_plan_.steps_per_epoch() - state.step_in_epoch);
  const LossSums sums = times_.time("training", [&] {
    std::vector<Step> steps;
    for (std::int64_t i = 0; i < count; ++i) {
      steps.push_back(next_step(i));
    }
    return world_.sum_of(sum_of(store_.train(*optimizer_, std::move(steps), times_)));
  });
  atom_steps_ +=
      plan_.training.counts.atoms * double(count) / double(batch_plan_.steps_per_epoch());
  state.epoch_sums += sums;
  state.step_in_epoch += count;
  if (!is_sane(state.epoch_sums, plan_.training) || optimizer_->clip_state().failed_steps > 0) {
    roll_back();
    return false;
  }
  if (state.step_in_epoch < batch_plan_.steps_per_epoch()) {
    return false;
  }
  end_epoch();
  if (is_done() && !final_weights_are_sound()) {
    roll_back();
    return false;
  }
  return true;
}

// Part of an epoch is judged as if the rest had no errors: it may have met the worst frames first.
bool Trainer::is_sane(const LossSums& sums, const FrameSet& set) const {
  const ScheduleState& now = state().schedule;
  const double loss = schedule_.total(set.counts.mean_losses(sums), now);
  const double untrained = schedule_.total(checkpoint_.untrained_losses, now);
  return loss <=
         std::clamp(100 * state().lowest_training_loss, untrained / 10, 2 * untrained) + 1e-2;
}

// Too high a rate can also saturate every neuron, which leaves the loss flat at the untrained one.
bool Trainer::has_learned(const ByTarget& losses) const {
  const ScheduleState& now = state().schedule;
  return schedule_.total(losses, now) < schedule_.total(checkpoint_.untrained_losses, now) / 4;
}

// No later step would show what the last ones did.
bool Trainer::final_weights_are_sound() {
  const LossSums sums = evaluate(plan_.sample);
  return is_sane(sums, plan_.sample) &&
         (checkpoint_.rollbacks == 0 || has_learned(plan_.sample.counts.mean_losses(sums)));
}

void Trainer::roll_back() {
  const std::size_t failed_epoch = state().epochs.size() + (state().step_in_epoch > 0 ? 1 : 0);
  restore(*checkpoint_.last_good);
  if (++checkpoint_.rollbacks > max_rollbacks) {
    give_up();
  }
  log::warn(
      "the loss exploded in epoch {}. Rolling back to the start of epoch {}, at {:.2g} times "
      "the rate",
      failed_epoch, state().epochs.size() + 1, std::pow(rate_cut, checkpoint_.rollbacks));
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
  const std::vector<LossSums> sums = store_.evaluate(frames, schedule_.step(0, {}).loss);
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

LossSums Trainer::evaluate(const FrameSet& set) {
  evaluated_atoms_ += set.counts.atoms;
  return times_.time("evaluation", [&] {
    return world_.sum_of(sum_of(store_.evaluate(set.frames, schedule_.step(0, {}).loss)));
  });
}

void Trainer::end_epoch() {
  TrainState& state = checkpoint_.state;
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
  if (schedule_.end_epoch(done, losses, state.schedule)) {
    log::info("Stage 2 begins after epoch {}", done);
    state.best_loss = state.lowest_training_loss = INFINITY;  // they had other weights
  }
  if (done % std::max(1, plan_.recipe.epochs / good_states_in_a_run) == 0 && !is_done()) {
    keep_if_good();
  }
}

void Trainer::update_average() {
  constexpr int most_epochs = 100;
  TrainState& state = checkpoint_.state;
  const int window = std::clamp(plan_.recipe.epochs / 6, 1, most_epochs);
  if (!plan_.recipe.average || std::ssize(state.epochs) <= plan_.recipe.epochs - window) {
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
    checkpoint_.last_good = checkpoint().state;
  }
}

const Checkpoint& Trainer::checkpoint() {
  checkpoint_.state.parameters = store_.evaluator().parameters();
  checkpoint_.state.optimizer = optimizer_->state();
  return checkpoint_;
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
  const LossSums sums = evaluate(plan_.sample);
  const double weights = plan_.sample.counts.energy_weights;
  for (int t = 0; t < network.shape.types && weights > 0; ++t) {
    network.parameters[network.shape.energy_offset(t)] -= float(sums.energy_bias / weights);
  }
  return network;
}

void Trainer::record_final(const Network& network) {
  TrainState& state = checkpoint_.state;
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
