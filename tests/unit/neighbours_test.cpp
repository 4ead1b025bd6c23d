#include <algorithm>
#include <cmath>

#include "tests/unit/catch.hpp"
#include "tests/unit/support.hpp"

namespace nep::test {
namespace {

using Distances = std::vector<std::vector<double>>;  // of each atom's neighbours, sorted

Distances sorted(Distances distances) {
  for (std::vector<double>& of_atom : distances) {
    std::ranges::sort(of_atom);
  }
  return distances;
}

Distances by_trying_all(const Frame& frame, double cutoff, int reach) {
  Distances distances(frame.atoms());
  const int side = 2 * reach + 1;
  for (int image = 0; image < side * side * side; ++image) {
    const std::array<int, 3> shift{image % side - reach, image / side % side - reach,
                                   image / side / side - reach};
    Vector offset{};
    bool exists = true;
    for (int axis = 0; axis < 3; ++axis) {
      exists = exists && (frame.periodic[axis] || shift[axis] == 0);
      for (int x = 0; x < 3; ++x) {
        offset[x] += shift[axis] * frame.cell[axis][x];
      }
    }
    for (int pair = 0; exists && pair < frame.atoms() * frame.atoms(); ++pair) {
      const Vector& a = frame.positions[pair / frame.atoms()];
      const Vector& b = frame.positions[pair % frame.atoms()];
      const Vec3<double> d{b[0] + offset[0] - a[0], b[1] + offset[1] - a[1],
                           b[2] + offset[2] - a[2]};
      if (dot(d, d) > 0 && dot(d, d) < cutoff * cutoff) {
        distances[pair / frame.atoms()].push_back(std::sqrt(dot(d, d)));
      }
    }
  }
  return sorted(distances);
}

void check_pairs(const Frame& frame, double cutoff, const Distances& expected) {
  Distances found(frame.atoms());
  for (const Pair& pair : find_pairs(frame, cutoff, "test")) {
    found[pair.i].push_back(std::sqrt(dot(pair.d, pair.d)));
    found[pair.j].push_back(found[pair.i].back());
  }
  found = sorted(found);
  int wrong_atoms = 0;
  for (int i = 0; i < frame.atoms(); ++i) {
    const bool same = std::ranges::equal(found[i], expected[i],
                                         [](double a, double b) { return std::abs(a - b) < 1e-5; });
    wrong_atoms += same ? 0 : 1;
  }
  CHECK(wrong_atoms == 0);
}

const Architecture any_architecture = small_architecture({1, 1}, {1, 1}, 1, 0);

}  // namespace

TEST_CASE("the neighbour search finds every image, in any cell and periodicity", "[data]") {
  for (std::uint64_t seed = 0; seed < 48; ++seed) {
    INFO("seed " << seed);
    Random random{seed};
    const int atoms = seed % 3 == 0 ? 70 + int(seed) : 1 + int(seed % 7);
    Frame frame = random_frame(any_architecture, atoms, 15, random);
    for (int axis = 0; axis < 3; ++axis) {
      frame.periodic[axis] = seed < 24 || (seed >> axis & 1U) != 0;
    }
    const double cutoff = random.uniform(3, 7);
    const Distances expected = by_trying_all(frame, cutoff, atoms > 10 ? 8 : 14);
    check_pairs(frame, cutoff, expected);
    if (frame.periodic[0] && frame.periodic[1]) {  // the same lattice, on far more skewed edges
      for (int x = 0; x < 3; ++x) {
        frame.cell[0][x] += 300 * frame.cell[1][x];
      }
      check_pairs(frame, cutoff, expected);
    }
  }
}

TEST_CASE("a cluster in a huge box has the pairs of the cluster alone", "[data]") {
  Random random{1};
  Frame frame = random_frame(any_architecture, 400, 0.3, random);
  frame.periodic.fill(false);
  const Distances expected = by_trying_all(frame, 4, 0);
  frame.periodic.fill(true);
  frame.cell = {{{1e6, 0, 0}, {0, 1e6, 0}, {0, 0, 1e6}}};
  check_pairs(frame, 4, expected);
}

TEST_CASE("frames past the neighbour search's limits are refused", "[data]") {
  Random random{2};
  CHECK_THROWS_AS(find_pairs(random_frame(any_architecture, 1, 1e-4, random), 6, "test"), Error);
  CHECK_THROWS_AS(find_pairs(random_frame(any_architecture, 5000, 0.005, random), 6, "test"),
                  Error);
  Frame blob = random_frame(any_architecture, 12000, 1e-4, random);
  blob.periodic.fill(false);
  CHECK_THROWS_AS(find_pairs(blob, 8, "test"), Error);
}

TEST_CASE("the limits of neighbours and pairs are exact", "[data]") {
  Random random{3};
  const Frame frame = random_frame(small_architecture({1, 1}, {1, 1}, 2, 0), 1200, 15, random);
  const std::vector<Pair> pairs = find_pairs(frame, 5, "test");
  std::vector<int> neighbours(frame.atoms());
  for (const Pair& pair : pairs) {
    ++neighbours[pair.i];
    ++neighbours[pair.j];
  }
  const int most = std::ranges::max(neighbours);
  const std::vector<SearchedAtom> atoms(frame.atoms(), {0, 0, 2.5F});
  const auto count = [&](const PairLimits& limits) {
    return find_pairs(frame, atoms, "test", limits).all.size();
  };
  CHECK(count({.neighbours = most, .pairs = pairs.size()}) == pairs.size());
  CHECK_THROWS_AS(count({.neighbours = most - 1}), Error);
  CHECK_THROWS_AS(count({.pairs = pairs.size() - 1}), Error);
}

}  // namespace nep::test
