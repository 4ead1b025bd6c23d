#include <algorithm>
#include <cmath>
#include <set>

#include "src/config/setting_list.hpp"
#include "src/config/training_settings.hpp"
#include "src/prepare/dealing.hpp"
#include "src/prepare/offset_fit.hpp"
#include "src/prepare/validation_split.hpp"
#include "src/train/batch_plan.hpp"
#include "src/train/outliers.hpp"
#include "src/train/schedule.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/support.hpp"

namespace nep::test {
namespace {

// The frames of each step, by their number in the file.
std::vector<std::multiset<int>> global_batches(const std::vector<int>& atoms, int batch, int ranks,
                                               int epoch) {
  const BatchPlan plan(std::ssize(atoms), batch, ranks);
  std::vector<std::vector<int>> of_rank(ranks, std::vector<int>(atoms.size(), -1));
  int frame = 0;
  for (const BatchPlan::Seat& seat : plan.deal(atoms)) {
    of_rank[seat.rank][seat.index] = frame++;
  }
  std::vector<std::multiset<int>> steps(plan.steps_per_epoch());
  for (int rank = 0; rank < ranks; ++rank) {
    auto step = steps.begin();
    for (const std::vector<int>& indices : plan.batches(rank, 1, epoch)) {
      for (const int index : indices) {
        step->insert(of_rank[rank][index]);
      }
      ++step;
    }
  }
  return steps;
}

// Ten steps an epoch, over 100 frames of 10 atoms.
struct ScheduleRun {
  Recipe recipe;
  Schedule schedule;
  ScheduleState state;
  int epochs = 0;

  explicit ScheduleRun(const std::string& nep_in)
      : recipe(make_recipe(
            requested_training(NepIn(scratch_file("batch 10\nepoch 400\n" + nep_in), {})),
            small_architecture({7, 7}, {7, 7}, 4, 1), {100, 1000, 1}, {1})),
        schedule(recipe, {100, 1000, {100, 3000, 600}}, 10) {}

  void pass_epochs(int count, double loss) {
    const ByTarget losses{loss, loss, loss};
    for (int i = 0; i < count; ++i) {
      schedule.begin_epoch(epochs, state);
      schedule.end_epoch(++epochs, {losses, losses, losses}, state);
    }
  }
  double rate_at(int epoch) const {
    return schedule.step(10 * std::int64_t(epoch), state).update.rate;
  }
};

}  // namespace

TEST_CASE("an epoch uses each frame once, in batches that ignore the ranks", "[training]") {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    Random random{seed};
    std::vector<int> atoms(1 + random.next() % 200);
    std::ranges::generate(atoms, [&] { return 1 + int(random.next() % 100); });
    const int batch = 1 + int(random.next() % std::min<std::size_t>(atoms.size(), 33));
    const std::vector<std::multiset<int>> alone = global_batches(atoms, batch, 1, 3);
    CHECK(global_batches(atoms, batch, 2 + int(random.next() % 40), 3) == alone);
    std::multiset<int> all;
    for (const std::multiset<int>& step : alone) {
      all.insert(step.begin(), step.end());
    }
    CHECK(all.size() == atoms.size());
    CHECK(std::set(all.begin(), all.end()).size() == atoms.size());
    CHECK(*all.begin() == 0);
  }
  CHECK(global_batches(std::vector(100, 1), 4, 1, 0) !=
        global_batches(std::vector(100, 1), 4, 1, 1));
}

TEST_CASE("the frames of a group are dealt side by side", "[training]") {
  Random random{4};
  std::vector<Frame> frames;
  for (int number = 1; number <= 23; ++number) {
    frames.push_back(
        random_frame(small_architecture({1, 1}, {1, 1}, 1, 0), 1 + number % 5, 10, random));
    frames.back().number = number;
  }
  const GroupKey group_of = [](const Frame& frame) { return frame.number % 7; };
  const DealtFrames dealt = deal_frames(world(), frames, group_of, 3);
  REQUIRE(dealt.groups.total == 7);
  REQUIRE(dealt.groups.first_frame.size() == 8);
  CHECK(dealt.groups.first_frame.back() == 23);
  std::set<std::int64_t> keys;
  for (int group = 0; group < 7; ++group) {
    const std::int64_t key = group_of(dealt.frames[dealt.groups.first_frame[group]]);
    CHECK(keys.insert(key).second);
    for (int i = dealt.groups.first_frame[group]; i < dealt.groups.first_frame[group + 1]; ++i) {
      CHECK(group_of(dealt.frames[i]) == key);
    }
  }
}

TEST_CASE("a resumed run keeps an earlier default, but not against what is asked", "[training]") {
  const auto settings_for = [](const std::string& nep_in) {
    const Request request = requested_training(NepIn(scratch_file(nep_in), {}));
    const Architecture architecture = small_architecture({7, 7}, {7, 7}, 4, 1);
    return RunSettings{
        request, architecture, make_recipe(request, architecture, {100, 1000, 1}, {1}), {}};
  };
  RunSettings earlier = settings_for("stop_lr 1e-4\n");
  earlier.recipe.stages[0].rate = 0.5;  // as if the defaults had been others
  earlier.recipe.epochs = 7;
  earlier.architecture.neurons = 11;
  const auto changes = [&](const std::string& nep_in) {
    return list_changes(earlier, with_earlier_defaults(settings_for(nep_in), earlier));
  };
  CHECK(changes("stop_lr 1e-4\n").empty());
  CHECK(changes("stop_lr 1e-4\nlr 0.5\n").empty());
  CHECK(changes("stop_lr 1e-4\nlr 0.015\n") == "\n  lr: was 0.5; now 0.015");
  CHECK(changes("") == "\n  stop_lr: was 0.0001; now 1e-06");
}

TEST_CASE("the default batch grows with the GPUs, and the epochs with it", "[training]") {
  const Architecture architecture = small_architecture({7, 7}, {7, 7}, 4, 1);
  const ProblemSize large{13'000'000, 400'000'000, 2};
  const ProblemSize small{200, 13'000, 2};
  const auto recipe = [&](const std::string& nep_in, const ProblemSize& size, Ranks ranks) {
    return make_recipe(requested_training(NepIn(scratch_file(nep_in), {})), architecture, size,
                       ranks);
  };
  const auto steps = [](const Recipe& r) { return double(r.epochs) / r.global_batch; };
  const Recipe on_cpu = recipe("", small, {1, false});
  const Recipe on_gpu = recipe("", small, {1, true});
  CHECK(on_gpu.global_batch >= 8 * on_cpu.global_batch);
  CHECK(steps(on_gpu) / steps(on_cpu) == Approx(0.3).margin(0.05));
  CHECK(recipe("epoch 10\n", small, {1, true}).global_batch == on_cpu.global_batch);
  CHECK(recipe("", large, {8, true}).global_batch > 3 * recipe("", large, {1, true}).global_batch);
  CHECK(useful_gpus(architecture, small) == 1);
  CHECK(useful_gpus(architecture, large) >= 8);
}

TEST_CASE("the robust mean leaves out values far from the others", "[training]") {
  CHECK(robust_mean({{1, 1}, {2, 3}, {3, 1}, {4, 1}, {1e6, 1}, {NAN, 1}, {5, 0}}) ==
        Approx(14.0 / 6));
  CHECK(robust_mean({}) == 0);
}

TEST_CASE("the default schedule warms up, holds the rate and lets it fall", "[training]") {
  const ScheduleRun run("lr 0.02\n");
  CHECK(run.rate_at(0) < 0.001);
  CHECK(run.rate_at(last_common_epoch(run.recipe)) == Approx(0.02));
  CHECK(run.rate_at(last_common_epoch(run.recipe) + 1) < 0.02);
  CHECK(run.rate_at(399) < 0.0002);
}

TEST_CASE("the plateau and step schedules drop the rate as TorchNEP's do", "[training]") {
  const std::string common = "lr 0.01\nscheduler_patience 3\nscheduler_factor 0.5\nstop_lr 0.002\n";
  ScheduleRun plateau(common);
  plateau.pass_epochs(4, 1);
  CHECK(plateau.rate_at(100) == Approx(0.01));
  plateau.pass_epochs(1, 1);
  CHECK(plateau.rate_at(100) == Approx(0.005));
  plateau.pass_epochs(40, 1);
  CHECK(plateau.rate_at(100) == Approx(0.002));

  ScheduleRun step(common + "lr_scheduler step\n");
  step.pass_epochs(2, 1);
  CHECK(step.rate_at(100) == Approx(0.01));
  step.pass_epochs(1, 0.1);
  CHECK(step.rate_at(100) == Approx(0.005));
}

TEST_CASE("early stop ends stage 1 and then the run", "[training]") {
  ScheduleRun run("lr_scheduler plateau\nstage2 1\nearly_stop 5\n");
  const auto energy_to_force = [&] {
    const LossSettings loss = run.schedule.step(0, run.state).loss;
    return loss.term[target::energy].weight * 100 / (loss.term[target::force].weight * 3000);
  };
  CHECK(energy_to_force() == Approx(0.01));
  run.pass_epochs(6, 1);
  CHECK(energy_to_force() == Approx(20));
  CHECK(run.rate_at(100) == Approx(1e-3));
  run.pass_epochs(5, 1);
  CHECK_FALSE(run.state.stopped_early);
  run.pass_epochs(1, 1);
  CHECK(run.state.stopped_early);
}

TEST_CASE("gnep's cosine restarts in longer and lower cycles", "[training]") {
  const ScheduleRun run("start_lr 0.01\nlr_cos_restart 1 20 10 2 0.8\n");
  CHECK(run.rate_at(20) == Approx(0.01));
  CHECK(run.rate_at(25) == Approx(0.005));
  CHECK(run.rate_at(30) == Approx(0.008));
  CHECK(run.rate_at(40) == Approx(0.004));
  CHECK(run.rate_at(50) == Approx(0.0064));
}

TEST_CASE("the validation split is stratified, and keeps duplicates and rare groups",
          "[training]") {
  std::vector<SplitKey> keys;
  for (std::uint64_t i = 0; i < 605; ++i) {  // groups of 400, 200 and 5; frames come in pairs
    keys.push_back({i < 400 ? 1U : i < 600 ? 2U : 3U, i / 2});
  }
  const std::vector<bool> chosen = choose_validation(keys, 0.1, 1);
  CHECK(std::count(chosen.begin(), chosen.begin() + 400, true) == 40);
  CHECK(std::count(chosen.begin() + 400, chosen.begin() + 600, true) == 20);
  CHECK(std::count(chosen.begin() + 600, chosen.end(), true) == 0);
  for (std::size_t i = 0; i < 600; i += 2) {
    CHECK(chosen[i] == chosen[i + 1]);
  }
  CHECK(choose_validation(keys, 0.1, 2) != chosen);
}

TEST_CASE("offsets are exact where compositions differ, and equal where they do not",
          "[training]") {
  Random random{3};
  const Architecture architecture = small_architecture({1, 1}, {1, 1}, 1, 0);
  const auto fit = [&](const std::vector<int>& sizes) {
    std::vector<Frame> frames;
    std::vector<double> energies;
    for (const int atoms : sizes) {
      frames.push_back(random_frame(architecture, atoms, 10, random));
      const auto carbons = double(std::ranges::count(frames.back().elements, 6));
      energies.push_back(-1.1e5 * (atoms - carbons) - 9e4 * carbons);
    }
    return OffsetFit(world(), architecture, frames).solve(energies, true);
  };
  CHECK(relative_error(fit({250, 251, 252}), {-1.1e5, -9e4}) < 1e-10);
  const std::vector<double> singular = fit({6, 12, 18});
  CHECK(singular[0] == singular[1]);
}

}  // namespace nep::test
