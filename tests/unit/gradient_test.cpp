#include <omp.h>

#include <cmath>
#include <map>
#include <utility>

#include "kernels/cpu/kernels.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/slow_model.hpp"
#include "tests/unit/support.hpp"

namespace nep::test {
namespace {

constexpr float never = INFINITY;

// The parameters of each kind, without the padding.
std::map<std::string, std::vector<int>> kinds_of_parameter(const Shape& shape) {
  std::map<std::string, std::vector<int>> kinds;
  const auto add = [&](const std::string& kind, int first, int rows, int columns) {
    for (int i = 0; i < rows * columns; ++i) {
      kinds[kind].push_back(first + i / columns * padded(columns) + i % columns);
    }
  };
  for (int t = 0; t < shape.types; ++t) {
    add("weights", shape.weights(t), shape.descriptors, shape.neurons);
    add("biases", shape.bias(t), 1, shape.neurons);
    add("output weights", shape.output_weights(t), 1, shape.neurons);
    add("offsets", shape.energy_offset(t), 1, 1);
    add("radial c", shape.radial_c(t, 0), shape.types * shape.radial.basis, shape.radial.functions);
    add("angular c", shape.angular_c(t, 0), shape.types * shape.angular.basis,
        shape.angular.functions);
  }
  return kinds;
}

struct Outcome {
  std::vector<double> gradient;
  double loss = 0;
};

Outcome run_step(const Backend& backend, const Model& model,
                 const std::vector<PreparedFrame>& frames, const LossSettings& loss) {
  const std::unique_ptr<Evaluator> evaluator = backend.make(model.architecture, Purpose::train);
  evaluator->set_network(model.network);
  evaluator->load(frames, Keep::pairs);
  Minibatch batch{{}, loss, 0.1F};
  for (int i = 0; i < int(frames.size()); ++i) {
    batch.frames.push_back(i);
  }
  AllReduce one_rank;
  const Gradient::Result result = evaluator->make_gradient(one_rank)->of(batch);
  Outcome outcome{{result.values.begin(), result.values.end()}};
  for (const LossSums& sums : result.sums) {
    for (int kind = 0; kind < target::count; ++kind) {
      outcome.loss += loss.term[kind].weight * sums.loss[kind];
    }
  }
  return outcome;
}

void check_gradient(const Architecture& architecture, const LossSettings& settings,
                    std::uint64_t seed, int sparse_atoms = 3) {
  Random random{seed};
  const Model model = random_model(architecture, random);
  // A dense frame and a sparse one.
  std::vector<Frame> frames{random_frame(architecture, 3, 11, random),
                            random_frame(architecture, sparse_atoms, 40, random)};
  frames[0].weight = 0.7F;
  frames[0].energy_weight = 2;
  frames[1].has_virial = false;
  frames[1].is_unusual = true;
  const std::vector<PreparedFrame> prepared = prepare(model, frames, Geometry::pairs);
  const auto loss_at = [&](const std::vector<double>& direction, double distance) {
    std::vector<double> parameters(direction.size());
    for (std::size_t i = 0; i < direction.size(); ++i) {
      parameters[i] = model.network.parameters[i] + distance * direction[i];
    }
    return slow_loss(model, parameters, prepared[0], settings) +
           slow_loss(model, parameters, prepared[1], settings);
  };
  std::vector<Outcome> outcomes;
  const std::vector<double> nowhere(model.network.parameters.size());
  const double loss = loss_at(nowhere, 0);
  for (const Backend& backend : backends()) {
    outcomes.push_back(run_step(backend, model, prepare(model, frames), settings));
    CHECK(outcomes.back().loss == Approx(loss).epsilon(1e-4));
  }

  for (const auto& [kind, indices] : kinds_of_parameter(model.network.shape)) {
    const double step = 2e-5 * sparse_atoms / 3;  // the slow loss's rounding grows with the atoms
    std::vector<double> direction = nowhere;
    for (const int i : indices) {
      direction[i] = random.uniform(-1, 1);
    }
    const double expected = (loss_at(direction, step) - loss_at(direction, -step)) / (2 * step);
    for (Outcome& outcome : outcomes) {
      double slope = 0;
      double squares = 0;
      for (const int i : indices) {
        slope += outcome.gradient[i] * direction[i];
        squares += std::pow(std::exchange(outcome.gradient[i], 0), 2);
      }
      INFO(kind << " with seed " << seed);
      CHECK(std::abs(slope - expected) <= 3e-4 * std::sqrt(squares) + 1e-6);
    }
  }
  for (const Outcome& outcome : outcomes) {
    CHECK(outcome.gradient == nowhere);  // only the padding is left
  }
}

const LossSettings all_terms{{{1.3F, never}, {0.4F, never}, {0.6F, never}}, 1.7F};

}  // namespace

TEST_CASE("the gradient matches finite differences for each invariant", "[backend]") {
  for (unsigned extra = 0; extra < extra_invariant_count; ++extra) {
    INFO(extra_invariant(int(extra)).name);
    check_gradient(small_architecture({2, 3}, {2, 3}, 4, 1U << extra), all_terms, extra);
  }
}

TEST_CASE("the gradient matches finite differences for each l_max and any size", "[backend]") {
  for (int l_max = 1; l_max <= max_l; ++l_max) {
    INFO("l_max " << l_max);
    check_gradient(small_architecture({l_max, 9 - l_max}, {3, 4}, l_max, 0, 3 * l_max), all_terms,
                   10 + l_max);
  }
  check_gradient(small_architecture({1, 1}, {1, 1}, 1, 0, 1, 1), all_terms, 20);
  check_gradient(small_architecture({7, 7}, {7, 7}, 4, 1, 30), all_terms, 21);
  check_gradient(small_architecture({20, 17}, {18, 9}, 2, 2, 41), all_terms, 22);
  check_gradient(small_architecture({9, 9}, {9, 17}, 3, 0, 8), all_terms, 23);
}

TEST_CASE("the gradient matches finite differences where a type fills several groups",
          "[backend]") {
  check_gradient(small_architecture({3, 4}, {3, 4}, 2, 0, 20), all_terms, 24,
                 2 * cpu::max_group_atoms + 7);
}

TEST_CASE("the gradient matches finite differences for each term of the loss", "[backend]") {
  const Architecture architecture = small_architecture({3, 4}, {3, 4}, 3, 1);
  check_gradient(architecture, {{{1, never}, {0, never}, {0, never}}, 1}, 30);
  check_gradient(architecture, {{{0, never}, {1, never}, {0, never}}, 1}, 31);
  check_gradient(architecture, {{{0, never}, {0, never}, {1, never}}, 0.25F}, 32);
  check_gradient(architecture, {{{1, 0.05F}, {1, 0.5F}, {1, 0.4F}}, 1}, 33);
  check_gradient(architecture, {{{1, 0.01F, 0.02F}, {1, 0.1F, 0.3F}, {1, 0.1F, 0.2F}}, 1, 4}, 34);
}

TEST_CASE("threads that share a large frame find the same gradient", "[backend]") {
  Random random{40};
  const Architecture architecture = small_architecture({4, 5}, {4, 5}, 4, 1, 6, 3);
  const Model model = random_model(architecture, random);
  const std::vector<PreparedFrame> frames = prepare(
      model,
      {random_frame(architecture, 90, 15, random), random_frame(architecture, 5, 15, random)});
  const int threads = omp_get_max_threads();
  for (const Backend& backend : backends()) {
    omp_set_num_threads(1);
    const Outcome alone = run_step(backend, model, frames, all_terms);
    omp_set_num_threads(3);
    const Outcome together = run_step(backend, model, frames, all_terms);
    CHECK(relative_error(together.gradient, alone.gradient) < 1e-5);
    CHECK(together.loss == Approx(alone.loss).epsilon(1e-5));
  }
  omp_set_num_threads(threads);
}

}  // namespace nep::test
