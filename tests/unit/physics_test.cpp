#include <cmath>

#include "src/physics/elasticity.hpp"
#include "src/physics/masses.hpp"
#include "src/physics/primitive_cell.hpp"
#include "src/physics/verdict.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/support.hpp"

namespace nep::test {
namespace {

constexpr int argon = 18;
constexpr double spring_length = 3, spring_constant = 2;  // angstrom, eV/angstrom^2

Frame cubic_crystal(double edge, const std::vector<Vector>& fractions) {
  Frame frame;
  frame.periodic.fill(true);
  frame.cell = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  frame.positions = fractions;
  frame.elements.assign(fractions.size(), argon);
  scale_lengths(frame, edge);
  return frame;
}

Frame fcc(double edge) {
  return cubic_crystal(edge, {{0, 0, 0}, {0, 0.5, 0.5}, {0.5, 0, 0.5}, {0.5, 0.5, 0}});
}

// A pair has the spring whose length is nearest to its own.
struct Spring {
  double length, constant;
};
PredictAll springs(const std::vector<Spring>& shells) {
  return [=](std::span<const Frame> frames) {
    std::vector<Prediction> predictions;
    for (const Frame& frame : frames) {
      Prediction& prediction = predictions.emplace_back();
      prediction.forces.resize(frame.atoms());
      for (const Pair& pair : find_pairs(frame, 1.12 * shells.back().length, "springs")) {
        const Vec3<double> d{pair.d.x, pair.d.y, pair.d.z};
        const double r = std::sqrt(dot(d, d));
        const Spring spring =
            std::ranges::min(shells, {}, [&](const Spring& s) { return std::abs(s.length - r); });
        const Vec3<double> pull = d * (spring.constant * (r - spring.length) / r);
        prediction.energy += spring.constant * (r - spring.length) * (r - spring.length) / 2;
        add_virial(d, pull, prediction.virial.data());
        for (int axis = 0; axis < 3; ++axis) {
          prediction.forces[pair.i][axis] += Vector{pull.x, pull.y, pull.z}[axis];
          prediction.forces[pair.j][axis] -= Vector{pull.x, pull.y, pull.z}[axis];
        }
      }
    }
    return predictions;
  };
}

// Calls look() after each arrival.
void run_to_the_end(Trajectory& trajectory, const PredictAll& predict,
                    const std::function<void(const Reading&)>& look) {
  while (trajectory.fate() == Trajectory::Fate::running) {
    const Prediction prediction = predict({&trajectory.frame(), 1})[0];
    trajectory.arrive(prediction, false);
    look(trajectory.reading());
    trajectory.depart(prediction);
  }
}

Frame dimer(double distance) {
  Frame frame;
  frame.elements = {argon, argon};
  frame.positions = {{0, 0, 0}, {distance, 0, 0}};
  return frame;
}

}  // namespace

TEST_CASE("a dimer swings with the period of its spring and masses", "[physics]") {
  Trajectory trajectory(dimer(spring_length + 0.1),
                        {.kelvin = {0, 0}, .steps = 400, .friction = 0, .time_step = 0.5}, {1}, "");
  // In SI units, so that the constants of the dynamics are checked too.
  const double per_second =
      std::sqrt(spring_constant * 16.02176634 / (39.948 / 2 * 1.66053907e-27));
  run_to_the_end(trajectory, springs({{spring_length, spring_constant}}), [&](const Reading& now) {
    const double stretch = 0.1 * std::cos(per_second * now.step * 0.5e-15);
    CHECK(std::abs(now.potential_energy - spring_constant * stretch * stretch / 2) < 1e-5);
    CHECK(std::abs(now.potential_energy + now.kinetic_energy - 0.01) < 1e-5);
  });
  CHECK(trajectory.fate() == Trajectory::Fate::finished);
}

TEST_CASE("the thermostat gives a harmonic crystal its share of energy", "[physics]") {
  constexpr int steps = 3000;
  constexpr double kelvin = 50;
  Trajectory trajectory(
      supercell(fcc(spring_length * std::sqrt(2)), 32),
      {.kelvin = {kelvin, kelvin}, .steps = steps, .friction = 30, .time_step = 5}, {2}, "");
  double mean_kelvin = 0;
  double mean_energy = 0;
  run_to_the_end(trajectory, springs({{spring_length, spring_constant}}), [&](const Reading& now) {
    mean_kelvin += now.kelvin / steps;
    mean_energy += now.potential_energy / steps;
  });
  CHECK(std::abs(mean_kelvin / kelvin - 1) < 0.03);
  CHECK(std::abs(mean_energy / (1.5 * 31 * boltzmann * kelvin) - 1) < 0.03);
}

TEST_CASE("a hole ends a trajectory, and a strained start or a broken bond does not", "[physics]") {
  using enum Trajectory::Fate;
  const auto fate_of = [](double distance, double kelvin, const PredictAll& predict) {
    Trajectory trajectory(dimer(distance), {.kelvin = {kelvin, kelvin}, .steps = 2000}, {3}, "");
    run_to_the_end(trajectory, predict, [](const Reading& /*now*/) {});
    return trajectory.fate();
  };
  const auto pulled_by = [](auto force_at) {
    return [=](std::span<const Frame> frames) {
      const double force = force_at(frames[0].positions[1][0] - frames[0].positions[0][0]);
      return std::vector{Prediction{.forces = {{force, 0, 0}, {-force, 0, 0}}, .descriptors = {}}};
    };
  };
  CHECK(fate_of(2, 0, pulled_by([](double /*r*/) { return 0.2; })) == atoms_merged);
  CHECK(fate_of(4, 0, pulled_by([](double r) { return r > 3.5 ? 0.2 : 20; })) == overheated);
  CHECK(fate_of(4, 0, pulled_by([](double /*r*/) { return NAN; })) == overheated);
  CHECK(fate_of(2.2, 10, springs({{spring_length, 10}})) == finished);
  CHECK(fate_of(spring_length, 5000, springs({{spring_length, spring_constant}})) == finished);
}

TEST_CASE("the time step is short for light and hot atoms", "[physics]") {
  const auto step_of = [](int element, double kelvin) {
    Frame frame = dimer(3);
    frame.elements = {82, std::uint8_t(element)};
    return Trajectory(frame, {.kelvin = {0, kelvin}}, {1}, "").time_step();
  };
  CHECK(std::abs(step_of(1, 300) - 0.5) < 0.01);
  CHECK(step_of(82, 300) > 2.5);
  CHECK(step_of(1, 20'000) < 0.25);
  CHECK(std::abs(atomic_mass(element_count) - 244) < 0.1);
}

TEST_CASE("a sheet is extended, and a molecule is not, even in a box", "[physics]") {
  CHECK(is_extended(fcc(6)));
  CHECK(!is_extended(dimer(1)));
  Frame boxed = cubic_crystal(8, {{0.95, 0, 0}, {0.1, 0, 0}});
  CHECK(!is_extended(boxed));
  boxed.cell[1] = {0, 3, 0};
  CHECK(is_extended(boxed));
}

TEST_CASE("a supercell folds back to its primitive cell, unless it has a defect", "[physics]") {
  Random random{4};
  for (const int atoms : {4, 24, 108}) {
    Frame frame =
        disordered(supercell(fcc(4), atoms), {.rattle = 0.02, .strain = 0.05}, random, "");
    random.shuffle(frame.positions);
    const Frame primitive = primitive_cell(frame, tolerance_when_warm);
    CHECK(primitive.atoms() == 1);
    CHECK(std::abs(primitive.volume() * frame.atoms() / frame.volume() - 1) < 1e-9);
    CHECK(primitive_cell(frame, 0.001).atoms() == frame.atoms());
  }
  Frame alloy = supercell(fcc(4), 32);
  alloy.elements[5] = 1;
  CHECK(primitive_cell(alloy, tolerance_when_warm).atoms() == 32);
}

TEST_CASE("springs have their textbook elastic constants, from any start and axes", "[physics]") {
  const double edge = spring_length * std::sqrt(2);
  const double c44 = spring_constant / edge * gpa_per_ev_per_cubic_angstrom;
  Random random{5};
  Frame crystal = disordered(fcc(1.03 * edge), {.rattle = 0.03, .strain = 0.02}, random, "");
  deform(crystal, {{{0.6, -0.8, 0}, {0.8, 0.6, 0}, {0, 0, 1}}});
  const Elasticity found =
      find_elasticity(crystal, false, springs({{spring_length, spring_constant}}));
  REQUIRE(found.state == Elasticity::State::stable);
  REQUIRE(found.cubic);
  const auto cubic = found.cubic.value_or(Elasticity::Cubic());
  CHECK(relative_error({cubic.c11, cubic.c12, cubic.c44, found.bulk_modulus, found.softest_modulus},
                       {2 * c44, c44, c44, 4 * c44 / 3, c44 / 2}) < 1e-3);
  deform(crystal, found.deformation);
  CHECK(std::abs(crystal.volume() / std::pow(edge, 3) - 1) < 1e-3);
}

TEST_CASE("an unstable crystal is found so from a start that is slightly strained", "[physics]") {
  // In a simple cubic lattice, C44 is the diagonal springs' constant over the edge.
  Frame crystal = cubic_crystal(spring_length, {{0, 0, 0}});
  deform(crystal, {{{1.01, 0.003, 0}, {0.003, 1, 0}, {0, 0, 1}}});
  const Elasticity found = find_elasticity(
      crystal, true, springs({{spring_length, 5}, {spring_length * std::sqrt(2), -0.3}}));
  CHECK(found.state == Elasticity::State::unstable);
  CHECK(std::abs(found.softest_modulus + 0.3 / spring_length * gpa_per_ev_per_cubic_angstrom) <
        0.1);

  Trials trials;
  trials.runs.push_back(
      {.name = "Ar", .conditions = {.steps = 1}, .fate = Trajectory::Fate::finished, .last = {}});
  trials.crystals.push_back({.name = "Ar", .elasticity = found});
  CHECK(verdict_on(trials, {}).is_fit == true);  // it may be unstable in truth
  trials.crystals[0].must_be_stable = true;
  CHECK(verdict_on(trials, {}).is_fit == false);
}

}  // namespace nep::test
