#include <cmath>

#include "src/train/optimizer_blocks.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/support.hpp"

namespace nep::test {
namespace {

struct Bench {
  Model model;
  OptimizerLayout layout;
  std::unique_ptr<Evaluator> evaluator;
  AllReduce one_rank;
  std::unique_ptr<Gradient> gradient;
  std::unique_ptr<Optimizer> optimizer;
  std::vector<float> last_gradient;
  Step step{{{0}, {{{1, INFINITY}, {0.1F, INFINITY}, {0.1F, INFINITY}}, 1}, 0.1F},
            {0.01F, 0.1F, 0.9F, 0.99F, 0.99F, 4, INFINITY, INFINITY}};

  // Frame 0 holds the first two of three types, and frame 1 holds all.
  Bench(const Backend& backend, UpdateRule rule) {
    Random random{50};
    const Architecture architecture = small_architecture({3, 3}, {2, 3}, 2, 1, 5, 3);
    model = random_model(architecture, random);
    Recipe recipe;
    recipe.optimizer = rule;
    layout = lay_out_optimizer(model.network.shape, recipe, true);
    evaluator = backend.make(architecture, Purpose::train);
    evaluator->set_network(model.network);
    gradient = evaluator->make_gradient(one_rank);
    optimizer = gradient->make_optimizer(layout.blocks, std::vector<float>(layout.state_size));
    evaluator->load(prepare(model, {random_frame(architecture, 4, 18, random),
                                    random_frame(architecture, 6, 18, random)}),
                    Keep::pairs);
  }

  // Returns the loss before it.
  double take_step() {
    last_gradient = gradient->of(step).values;
    PhaseTimes times;
    LossSums sums{};
    optimizer->train(
        {&step, 1}, [&](std::span<const LossSums> frames) { sums = frames[0]; }, times);
    return sums.loss[target::energy] + 0.1 * (sums.loss[target::force] + sums.loss[target::virial]);
  }
};

// The largest entry of axes * matrix * axes^T - expected, for square matrices.
double largest_mismatch(const Matrix& axes, const std::vector<double>& matrix,
                        const Matrix& expected) {
  double largest = 0;
  const int n = axes.rows;
  for (int i = 0; i < n * n; ++i) {
    double sum = -expected.data[i / n * axes.width() + i % n];
    for (int j = 0; j < n * n; ++j) {
      sum += axes.data[i / n * axes.width() + j / n] * matrix[j] *
             axes.data[i % n * axes.width() + j % n];
    }
    largest = std::max(largest, std::abs(sum));
  }
  return largest;
}

}  // namespace

TEST_CASE("AdamW follows its textbook form, and leaves absent types alone", "[backend]") {
  for (const Backend& backend : backends()) {
    Bench bench(backend, UpdateRule::adamw);
    const Shape& shape = bench.model.network.shape;
    const std::vector<float>& initial = bench.model.network.parameters;
    std::vector<double> expected(initial.begin(), initial.begin() + shape.energy_offset(0));
    std::vector<double> m(expected.size());
    std::vector<double> v(expected.size());
    for (int t = 1; t <= 3; ++t) {
      bench.take_step();
      const std::vector<float>& g = bench.last_gradient;
      for (std::size_t i = 0; i < expected.size(); ++i) {
        m[i] = 0.9 * m[i] + 0.1 * g[i];
        v[i] = 0.99 * v[i] + 0.01 * g[i] * g[i];
        expected[i] -=
            0.01 * (0.1 * expected[i] + m[i] / (1 - std::pow(0.9, t)) /
                                            (std::sqrt(v[i] / (1 - std::pow(0.99, t))) + 1e-12));
      }
    }
    const std::vector<float> actual = bench.evaluator->parameters();
    CHECK(relative_error({actual.begin(), actual.begin() + shape.energy_offset(0)}, expected) <
          1e-5);
    CHECK(std::equal(actual.begin() + shape.weights(2), actual.end(),
                     initial.begin() + shape.weights(2)));
  }
}

TEST_CASE("SOAP's axes are the eigenvectors of the gradient's covariance", "[backend]") {
  constexpr int steps = 16;
  for (const Backend& backend : backends()) {
    Bench bench(backend, UpdateRule::soap);
    const ParameterBlock block = bench.layout.blocks[0];
    const int n = block.rows;
    const int width = padded(block.columns);
    std::vector<double> covariance(std::size_t(n) * n);
    const double first_loss = bench.take_step();
    for (int t = 0; t < steps; ++t) {
      const std::vector<float>& g = bench.last_gradient;
      for (int i = 0; i < n * n; ++i) {
        covariance[i] *= 0.99;
        for (int c = 0; c < block.columns; ++c) {
          covariance[i] += g[block.first + i / n * width + c] * g[block.first + i % n * width + c];
        }
      }
      if (t + 1 < steps) {
        bench.take_step();
      }
    }
    std::vector<float> all = bench.optimizer->state();
    const BlockState state = block_state(block, all.data());
    const Matrix& turned = state.row_covariance;
    double trace = 0;
    double off_diagonal = 0;
    for (int i = 0; i < n * n; ++i) {
      const double entry = turned.data[i / n * turned.width() + i % n];
      trace += i / n == i % n ? entry : 0;
      off_diagonal = std::max(off_diagonal, i / n == i % n ? 0 : std::abs(entry));
    }
    CHECK(largest_mismatch(state.row_axes, covariance, turned) < 1e-5 * trace);
    CHECK(off_diagonal < 1e-3 * trace);
    CHECK(bench.take_step() < first_loss);
  }
}

TEST_CASE("clipping scales the step's gradient down to the limit", "[backend]") {
  for (const Backend& backend : backends()) {
    Bench bench(backend, UpdateRule::adamw);
    bench.step.update.max_norm = 1e-3F;
    bench.step.frames = {1};
    bench.take_step();
    std::vector<float> all = bench.optimizer->state();
    double squares = 0;
    for (const ParameterBlock& block : bench.layout.blocks) {
      const Matrix momentum = block_state(block, all.data()).momentum;
      for (int i = 0; i < momentum.size(); ++i) {
        squares += std::pow(momentum.data[i] / 0.1, 2);
      }
    }
    CHECK(std::sqrt(squares) == Approx(1e-3).epsilon(1e-4));
  }
}

TEST_CASE("a step with a non-finite gradient changes nothing, and is counted", "[backend]") {
  for (const Backend& backend : backends()) {
    Bench bench(backend, UpdateRule::soap);
    bench.step.loss.term[target::force].weight = INFINITY;
    bench.take_step();
    CHECK(bench.evaluator->parameters() == bench.model.network.parameters);
    CHECK(bench.optimizer->clip_state().failed_steps == 1);
    bench.step.loss.term[target::force].weight = 1;
    bench.take_step();
    CHECK(bench.evaluator->parameters() != bench.model.network.parameters);
    CHECK(bench.optimizer->clip_state().failed_steps == 1);
  }
}

}  // namespace nep::test
