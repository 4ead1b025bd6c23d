// What the host does ahead of time, or late, so that a GPU need not wait.
#include <numeric>

#include "src/train/batch_plan.hpp"
#include "src/train/optimizer_blocks.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/support.hpp"

namespace nep::test {

TEST_CASE("batches that are drawn ahead are those of their epoch", "[training]") {
  const BatchPlan plan(30'001, 7, 2);
  std::vector<int> first_frame(30'002);
  std::iota(first_frame.begin(), first_frame.end(), 0);
  EpochBatches batches(plan, 1, 5, first_frame);
  for (const int epoch : {0, 1, 1, 2, 0, 1, 3}) {  // a rollback goes back
    CHECK(batches.of(epoch) == plan.batches(1, 5, epoch));
  }
}

TEST_CASE("a long window of steps gives what resuming before each step gives", "[backend]") {
  Random random{52};
  const Architecture architecture = small_architecture({2, 2}, {1, 2}, 1, 0, 3);
  const Model model = random_model(architecture, random);
  const std::vector<Frame> frames{random_frame(architecture, 2, 60, random),
                                  random_frame(architecture, 3, 60, random)};
  const OptimizerLayout layout = lay_out_optimizer(model.network.shape, {}, true);
  std::vector<Step> steps(7, {{{}, {{{1, INFINITY}, {0.1F, INFINITY}, {0.1F, INFINITY}}, 1}, 0.1F},
                              {0.01F, 0.1F, 0.9F, 0.99F, 0.99F, 2, INFINITY, INFINITY}});
  for (Step& step : steps) {  // enough frames for a GPU to take the steps in three runs
    for (int count = 80 + int(random.next() % 20); count > 0; --count) {
      step.frames.push_back(int(random.next() % 2));
    }
  }
  const auto train = [&](const Backend& backend, std::size_t window) {
    const std::unique_ptr<Evaluator> evaluator = backend.make(architecture, Purpose::train);
    evaluator->set_network(model.network);
    evaluator->load(prepare(model, frames), Keep::pairs);
    AllReduce one_rank;
    const std::unique_ptr<Gradient> gradient = evaluator->make_gradient(one_rank);
    std::vector<float> state(layout.state_size);
    std::vector<double> losses;
    const LossSink take_losses = [&](std::span<const LossSums> sums) {
      for (const LossSums& frame : sums) {
        losses.push_back(frame.loss[target::force]);
      }
    };
    PhaseTimes times;
    for (std::size_t first = 0; first < steps.size(); first += window) {
      const std::unique_ptr<Optimizer> optimizer = gradient->make_optimizer(layout.blocks, state);
      optimizer->train(std::span(steps).subspan(first, window), take_losses, times);
      state = optimizer->state();
    }
    CHECK(losses.size() == frames_in(steps));
    return std::tuple(losses, evaluator->parameters(), state);
  };
  for (const Backend& backend : backends()) {
    CHECK((train(backend, steps.size()) == train(backend, 1)));
  }
}

}  // namespace nep::test
