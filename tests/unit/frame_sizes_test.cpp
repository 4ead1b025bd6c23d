// Frames and batches that the small ones of the other tests do not stand for: many tiles, bins and
// types. Each back end is compared with the CPU's, which finds its pairs in another way.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "src/backend/gradient.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/support.hpp"

namespace nep::test {
namespace {

Gradient::Result step_on(const Backend& backend, const Model& model,
                         const std::vector<Frame>& frames, const std::vector<int>& batch,
                         Keep keep = Keep::pairs) {
  const std::unique_ptr<Evaluator> evaluator = backend.make(model.architecture, Purpose::train);
  evaluator->set_network(model.network);
  evaluator->load(prepare(model, frames, evaluator->geometry()), keep);
  LossSettings loss{};
  std::ranges::fill(loss.term, LossTerm{1, INFINITY});
  loss.shear = 1;
  AllReduce one_rank;
  return evaluator->make_gradient(one_rank)->of({batch, loss, 1});
}

std::vector<int> numbers_up_to(std::size_t count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

void check_step_against_cpu(const Model& model, const std::vector<Frame>& frames) {
  const std::vector<int> all = numbers_up_to(frames.size());
  const Gradient::Result expected = step_on(cpu_backends().front(), model, frames, all);
  for (const Backend& backend : backends()) {
    INFO(backend.name);
    const Gradient::Result result = step_on(backend, model, frames, all);
    CHECK(relative_error({result.values.begin(), result.values.end()},
                         {expected.values.begin(), expected.values.end()}) < 1e-4);
    for (std::size_t i = 0; i < frames.size(); ++i) {
      for (const target::Index kind : {target::energy, target::force, target::virial}) {
        CHECK(result.sums[i].loss[kind] == Approx(expected.sums[i].loss[kind]).epsilon(1e-3));
      }
    }
  }
}

}  // namespace

TEST_CASE("frames of many sizes give the CPU's gradient, for every kind of kernel", "[backend]") {
  for (const Architecture& architecture : {
           small_architecture({7, 7}, {7, 7}, 4, 1, 30, 3),       // the default
           small_architecture({5, 9}, {5, 9}, 4, 3, 80, 3),       // NEP89's
           small_architecture({8, 4}, {8, 12}, 4, 0, 40, 3),      // full packs, and an even basis
           small_architecture({13, 17}, {11, 17}, 7, 1, 120, 3),  // few atoms to a tile
           small_architecture({2, 2}, {20, 2}, 1, 2, 3, 3),
       }) {
    INFO(architecture.shape().descriptors << " descriptors");
    Random random{60};
    const Model model = random_model(architecture, random);
    std::vector<Frame> frames;
    for (const int atoms : {1, 16, 17, 50}) {
      frames.push_back(random_frame(architecture, atoms, 20, random));
    }
    check_step_against_cpu(model, frames);
  }
}

TEST_CASE("a frame of many types gives the CPU's gradient", "[backend]") {
  Random random{61};
  Architecture architecture = small_architecture({3, 3}, {3, 3}, 2, 0);
  architecture.elements = numbers_up_to(41);
  architecture.elements.erase(architecture.elements.begin());
  architecture.cutoffs.assign(40, {5, 4.5});
  Frame frame = random_frame(architecture, 45, 12, random);
  for (int atom = 0; atom < frame.atoms(); ++atom) {
    frame.elements[atom] = architecture.elements[atom % 40];
  }
  check_step_against_cpu(random_model(architecture, random), {frame});
}

TEST_CASE("frames that are many cutoffs long give the CPU's gradient", "[backend]") {
  Random random{62};
  const Architecture architecture = small_architecture({3, 3}, {2, 3}, 1, 0);
  std::vector<Frame> frames{random_frame(architecture, 500, 40, random)};

  // A wire that is thinner than the cutoff, far from the origin.
  Frame wire = random_frame(architecture, 150, 20, random);
  wire.cell = {{{3.5, 0, 0}, {1, 4.5, 0}, {20, -30, 300}}};
  for (int atom = 0; atom < wire.atoms(); ++atom) {
    wire.positions[atom][2] = 9000 + 2 * atom + random.uniform(-0.3, 0.3);
  }
  frames.push_back(wire);

  // Small clusters, far apart in a huge cell.
  Frame gas = random_frame(architecture, 60, 20, random);
  gas.cell = {{{2e5, 0, 0}, {5e4, 2e5, 0}, {0, -7e4, 2e5}}};
  for (int atom = 0; atom < gas.atoms(); ++atom) {
    for (int axis = 0; axis < 3; ++axis) {
      gas.positions[atom][axis] = atom % 4 == 0
                                      ? random.uniform(-1e5, 1e5)
                                      : gas.positions[atom - 1][axis] + random.uniform(0.5, 1.5);
    }
  }
  frames.push_back(gas);
  check_step_against_cpu(random_model(architecture, random), frames);
}

TEST_CASE("a GPU's bits depend neither on the batch's order nor on what is cached", "[backend]") {
  if (!testing_cuda()) {
    WARN("skipped: it needs NEP_TEST_DEVICE=cuda");
    return;
  }
  Random random{63};
  const Architecture architecture = small_architecture({3, 4}, {3, 4}, 2, 1, 5, 3);
  const Model model = random_model(architecture, random);
  std::vector<Frame> frames(40);  // more than one round of the search for a tile's frame
  for (int i = 0; i < int(frames.size()); ++i) {
    frames[i] = random_frame(architecture, i % 10 == 0 ? 37 : 1 + i % 4, 25, random);
  }
  std::vector<int> batch = numbers_up_to(frames.size());
  const Gradient::Result cached = step_on(backends()[0], model, frames, batch);
  std::ranges::reverse(batch);
  const Gradient::Result rebuilt = step_on(backends()[0], model, frames, batch, Keep::positions);
  CHECK(rebuilt.values == cached.values);
  CHECK(rebuilt.sums.front().loss[target::force] == cached.sums.back().loss[target::force]);
  CHECK(std::ranges::any_of(cached.values, [](float value) { return std::abs(value) > 0; }));
}

}  // namespace nep::test
