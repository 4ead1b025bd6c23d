#include <cmath>
#include <fstream>
#include <iterator>

#include "src/model/nep_txt.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/support.hpp"

namespace nep::test {
namespace {

struct Columns {
  std::vector<double> energies, forces, virials;

  template <class Result>
  void add(const Result& result) {
    const auto atoms = double(result.forces.size());
    energies.push_back(result.energy / atoms);
    for (const double component : flattened(result.forces)) {
      forces.push_back(component);
    }
    for (const double component : result.virial) {
      virials.push_back(component / atoms);
    }
  }
};

template <class Actual, class Expected>
void check_close(const std::vector<Actual>& actual, const std::vector<Expected>& expected) {
  Columns of_actual;
  Columns of_expected;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    of_actual.add(actual.at(i));
    of_expected.add(expected[i]);
  }
  CHECK(relative_error(of_actual.energies, of_expected.energies) < 1e-4);
  CHECK(relative_error(of_actual.forces, of_expected.forces) < 1e-4);
  CHECK(relative_error(of_actual.virials, of_expected.virials) < 1e-4);
}

// A rotation about z, then one that takes x to y, y to z and z to x.
struct Rotation {
  double angle;

  Vector operator()(const Vector& v) const {
    return {v[2], std::cos(angle) * v[0] - std::sin(angle) * v[1],
            std::sin(angle) * v[0] + std::cos(angle) * v[1]};
  }

  void apply(std::array<double, 6>& w) const {
    const std::array<Vector, 3> rows{(*this)({w[0], w[3], w[5]}), (*this)({w[3], w[1], w[4]}),
                                     (*this)({w[5], w[4], w[2]})};
    std::array<Vector, 3> t{};
    for (int i = 0; i < 3; ++i) {
      t[i] = (*this)({rows[0][i], rows[1][i], rows[2][i]});
    }
    w = {t[0][0], t[1][1], t[2][2], t[0][1], t[1][2], t[2][0]};
  }

  template <class Vectors>
  void apply(Vectors& vectors) const {
    for (Vector& vector : vectors) {
      vector = (*this)(vector);
    }
  }
};

// Each change returns the changed frame with, as its labels, what the model must then predict.
Frame rotated(Frame frame, Random& random) {
  for (int turn = 0; turn < 3; ++turn) {
    const Rotation rotation{random.uniform(0, 2 * pi)};
    rotation.apply(frame.cell);
    rotation.apply(frame.positions);
    rotation.apply(frame.forces);
    rotation.apply(frame.virial);
  }
  return frame;
}

Frame translated(Frame frame, Random& random) {
  for (int axis = 0; axis < 3; ++axis) {
    const double shift = random.uniform(-100, 100);
    for (Vector& position : frame.positions) {
      position[axis] += shift;
    }
  }
  return frame;
}

Frame permuted(Frame frame, Random& random) {
  const std::uint64_t seed = random.next();
  Random{seed}.shuffle(frame.elements);
  Random{seed}.shuffle(frame.positions);
  Random{seed}.shuffle(frame.forces);
  return frame;
}

Frame supercell(Frame frame, Random& /*random*/) {
  for (int axis = 0; axis < 3; ++axis) {
    const Frame half = frame;
    for (int i = 0; i < half.atoms(); ++i) {
      const Vector& r = half.positions[i];
      const Vector& edge = half.cell[axis];
      frame.elements.push_back(half.elements[i]);
      frame.positions.push_back({r[0] + edge[0], r[1] + edge[1], r[2] + edge[2]});
      frame.forces.push_back(half.forces[i]);
    }
    frame.energy *= 2;
    for (double& x : frame.virial) {
      x *= 2;
    }
    for (double& x : frame.cell[axis]) {
      x *= 2;
    }
  }
  return frame;
}

}  // namespace

TEST_CASE("predictions and descriptors match NEP_CPU's on the reference cases", "[backend]") {
  int cases = 0;
  for (const auto& entry : std::filesystem::directory_iterator(data_folder() / "reference")) {
    if (!entry.is_directory()) {
      continue;
    }
    ++cases;
    const Model model = read_nep_txt(entry.path() / "nep.txt");
    const std::vector<Frame> frames = read_frames(entry.path() / "frames.xyz");
    std::ifstream file(entry.path() / "descriptor.txt");
    const std::vector<double> expected{std::istream_iterator<double>(file), {}};
    for (const Backend& backend : backends()) {
      for (const Purpose purpose : {Purpose::predict, Purpose::train}) {
        INFO(entry.path() << " on " << backend.name);
        const std::vector<Prediction> predictions = predict(backend, model, frames, purpose);
        check_close(predictions, frames);
        std::vector<double> descriptors;
        for (const Prediction& prediction : predictions) {
          descriptors.insert(descriptors.end(), prediction.descriptors.begin(),
                             prediction.descriptors.end());
        }
        CHECK(relative_error(descriptors, expected) < 1e-4);
      }
    }
  }
  CHECK(cases == 14);
}

TEST_CASE("predictions follow rotations, translations, permutations and supercells", "[backend]") {
  for (const Backend& backend : backends()) {
    for (std::uint64_t seed = 0; seed < 6; ++seed) {
      INFO("seed " << seed << " on " << backend.name);
      Random random{seed};
      const auto size = [&](int most) { return 1 + int(random.next() % most); };
      Architecture architecture = small_architecture({size(12), size(17)}, {size(9), size(13)},
                                                     3 + size(5), random.next() % 64, size(40), 3);
      architecture.zbl = seed % 2 == 0 ? std::optional(Zbl{1, 2, {}, {}}) : std::nullopt;
      const Model model = random_model(architecture, random);
      Frame frame = random_frame(architecture, 2 + size(9), 18, random);
      const Prediction own = predict(backend, model, {frame}, Purpose::train)[0];
      frame.energy = own.energy;
      frame.forces = own.forces;
      frame.virial = own.virial;
      for (const auto change : {rotated, translated, permuted, supercell}) {
        const std::vector<Frame> changed{change(frame, random)};
        check_close(predict(backend, model, changed, Purpose::train), changed);
      }
    }
  }
}

TEST_CASE("every back end finds the pairs in open, thin and nearly empty cells", "[backend]") {
  Random random{5};
  const Model model = random_model(small_architecture({3, 3}, {2, 3}, 2, 0), random);
  std::vector<Frame> frames;
  for (unsigned pattern = 0; pattern < 8; ++pattern) {
    Frame frame = random_frame(model.architecture, pattern % 2 == 0 ? 30 : 2, 20, random);
    frame.periodic = {(pattern & 1U) != 0, (pattern & 2U) != 0, (pattern & 4U) != 0};
    frames.push_back(frame);
  }
  Frame across_a_corner = random_frame(model.architecture, 30, 20, random);
  across_a_corner.cell = {{{1e6, 0, 0}, {0, 1e6, 0}, {0, 0, 300}}};
  for (Vector& position : across_a_corner.positions) {
    position = {position[0] - 4, position[1] - 4, position[2] - 4};
  }
  frames.push_back(across_a_corner);

  const Backend of_host = cpu_backends().back();
  for (const Backend& backend : backends()) {
    INFO(backend.name);
    check_close(predict(backend, model, frames, Purpose::predict),
                predict(of_host, model, frames, Purpose::train));
  }
}

TEST_CASE("a saved model predicts as it did, with large offsets and centred inputs", "[backend]") {
  Random random{7};
  const Architecture architecture = small_architecture({4, 6}, {3, 5}, 4, 0b100101);
  Model model = random_model(architecture, random);
  model.offsets = {-1.1e5, -9.0e4};
  const std::vector<Frame> frames{random_frame(architecture, 7, 18, random)};
  const Model saved = read_nep_txt(scratch_file(format_nep_txt(model)));
  CHECK(saved.architecture.neurons == architecture.neurons);
  for (const Backend& backend : backends()) {
    const std::vector<Prediction> before = predict(backend, model, frames, Purpose::predict);
    const std::vector<Prediction> after = predict(backend, saved, frames, Purpose::predict);
    check_close(after, before);
    CHECK(std::abs(after[0].energy - before[0].energy) < 2e-5);
  }
}

}  // namespace nep::test
