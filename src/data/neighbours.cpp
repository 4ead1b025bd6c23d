#include "src/data/neighbours.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/cpu/dispatch.hpp"
#include "src/data/images.hpp"

namespace nep {
namespace {

constexpr float same_place = 1e-4F;  // angstrom

// Points sorted into cubes that are one cutoff wide: first the atoms, and then the images. Where
// there would be far more cubes than points, as for a cluster in a huge box, the grid is folded
// onto itself. That only adds far candidates.
class Cubes {
 public:
  Cubes(const std::vector<Vector>& points, int atoms, double cutoff) : order_(points.size()) {
    Vector low = points[0];
    Vector high = low;
    for (const Vector& point : points) {
      for (int axis = 0; axis < 3; ++axis) {
        low[axis] = std::min(low[axis], point[axis]);
        high[axis] = std::max(high[axis], point[axis]);
      }
    }
    const auto layer = [&, scale = 1 / cutoff](const Vector& point, int axis) {
      return std::int64_t((point[axis] - low[axis]) * scale) + 1;
    };
    for (int axis = 0; axis < 3; ++axis) {  // with an empty layer on each side
      size_[axis] = layer(high, axis) + 2;
    }
    while (double(size_[0]) * double(size_[1]) * double(size_[2]) >
           2.0 * double(points.size()) + 512) {
      *std::ranges::max_element(size_) /= 2;
    }

    std::vector<int> keys(points.size());
    first_.resize(2 * count() + 1);
    for (int p = 0; p < std::ssize(points); ++p) {
      const int cube = cube_at(layer(points[p], 0), layer(points[p], 1), layer(points[p], 2));
      ++first_[keys[p] = p < atoms ? cube : count() + cube];
    }
    std::partial_sum(first_.begin(), first_.end(), first_.begin());
    for (int p = int(points.size()) - 1; p >= 0; --p) {
      order_[--first_[keys[p]]] = p;
    }
  }

  int count() const { return int(size_[0] * size_[1] * size_[2]); }
  std::span<const int> atoms_in(int cube) const { return points_in(cube, cube + 1); }

  // Calls visit(points) for the images around a cube, and for the atoms in the later cubes there.
  template <class Visit>
  void around(int cube, Visit visit) const {
    const auto visit_row = [&](int first, int end) {
      visit(points_in(std::clamp(cube + 1, first, end), end));
      visit(points_in(count() + first, count() + end));
    };
    const std::int64_t x = cube % size_[0];
    const std::int64_t y = cube / size_[0] % size_[1];
    const std::int64_t z = cube / size_[0] / size_[1];
    for (int row = 0; row < 9; ++row) {
      const int start = cube_at(0, y + row % 3 - 1, z + row / 3 - 1);
      const int low = folded(0, x - 1);
      const int high = folded(0, x + 1);
      if (low > high) {
        visit_row(start + low, start + int(size_[0]));
      }
      visit_row(start + (low > high ? 0 : low), start + high + 1);
    }
  }

  // An upper bound of the pairs.
  std::size_t candidate_pairs() const {
    std::size_t pairs = 0;
    for (int cube = 0; cube < count(); ++cube) {
      if (const std::size_t own = atoms_in(cube).size(); own > 0) {
        pairs += own * own;
        around(cube, [&](std::span<const int> points) { pairs += own * points.size(); });
      }
    }
    return pairs;
  }

 private:
  int folded(int axis, std::int64_t layer) const {
    return int(layer >= 0 && layer < size_[axis] ? layer : (layer + size_[axis]) % size_[axis]);
  }
  int cube_at(std::int64_t x, std::int64_t y, std::int64_t z) const {
    return int((folded(2, z) * size_[1] + folded(1, y)) * size_[0] + folded(0, x));
  }
  std::span<const int> points_in(int first_key, int end_key) const {
    return {order_.data() + first_[first_key], order_.data() + first_[end_key]};
  }

  std::array<std::int64_t, 3> size_{};
  std::vector<int> first_;  // [atoms' cube, then images' cube, + 1], in order_
  std::vector<int> order_;
};

class PairSearch {
 public:
  PairSearch(const Frame& frame, std::span<const SearchedAtom> atoms, std::string_view file,
             const PairLimits& limits)
      : frame_(frame),
        limits_(limits),
        atoms_(atoms),
        file_(file),
        cutoff_(2.0 * std::ranges::max(atoms, {}, &SearchedAtom::outer_radius).outer_radius),
        points_(atoms_and_images(frame, cutoff_, frame.header_place(file))),
        column_step_(points_.atom.size() + cpu::PointColumns::overread),
        columns_(3 * column_step_),
        candidate_atoms_(column_step_),
        hits_(column_step_),
        neighbours_(limits.neighbours < max_neighbours ? atoms.size() : 0) {}

  PairList run() && {
    // For small frames, trying every point beats sorting them.
    constexpr int few_atoms = 64;
    constexpr int few_points = 900;
    if (frame_.atoms() <= few_atoms || std::ssize(points_.atom) <= few_points) {
      for (int p = 0; p < std::ssize(points_.atom); ++p) {
        add_candidate(p);
      }
      pair_up(frame_.atoms());
    } else {
      search_cubes();
    }
    inner_.resize(inner_count_);
    inner_.insert(inner_.end(), outer_.data(), outer_.data() + outer_count_);
    return {std::move(inner_), inner_count_};
  }

 private:
  void search_cubes() {
    const Cubes cubes(points_.position, frame_.atoms(), cutoff_);
    if (points_.atom.size() * frame_.atoms() > limits_.pairs &&
        cubes.candidate_pairs() > limits_.pairs) {
      only_counting_ = true;
      pair_up_cubes(cubes);
      only_counting_ = false;
      dropped_pairs_ = 0;
      std::ranges::fill(neighbours_, 0);
    }
    pair_up_cubes(cubes);
  }

  void pair_up_cubes(const Cubes& cubes) {
    const auto add_candidates = [&](std::span<const int> points) {
      for (const int p : points) {
        add_candidate(p);
      }
    };
    for (int cube = 0; cube < cubes.count(); ++cube) {
      if (const std::span<const int> own = cubes.atoms_in(cube); !own.empty()) {
        candidates_ = 0;
        add_candidates(own);
        cubes.around(cube, add_candidates);
        pair_up(int(own.size()));
      }
    }
  }

  void add_candidate(int point) {
    const std::size_t place = candidates_++;
    for (int axis = 0; axis < 3; ++axis) {
      columns_[axis * column_step_ + place] = points_.position[point][axis];
    }
    candidate_atoms_[place] = points_.atom[point];
  }

  // Pairs each of the first `centres` candidates with those after it.
  void pair_up(int centres) {
    const double* const x = columns_.data();
    const cpu::PointColumns points{x, x + column_step_, x + 2 * column_step_, int(candidates_)};
    for (int c = 0; c < centres; ++c) {
      const Vec3<double> centre{points.x[c], points.y[c], points.z[c]};
      const int found = find_near_(points, c + 1, centre, cutoff_, hits_.data());
      const int i = candidate_atoms_[c];
      make_room(found);

      const std::size_t pairs_before = inner_count_ + outer_count_;
      const SearchedAtom own = atoms_[i];
      Pair* const pairs = outer_.data() + outer_count_;
      for (int hit = 0; hit < found; ++hit) {
        const int p = hits_[hit];
        const SearchedAtom& other = atoms_[candidate_atoms_[p]];
        const Vec3<float> d{float(points.x[p] - centre.x), float(points.y[p] - centre.y),
                            float(points.z[p] - centre.z)};
        const float squared = dot(d, d);
        if (squared < same_place * same_place) {
          refuse_same_place(i, candidate_atoms_[p]);
        }
        const auto within = [&](float cutoff) { return int(squared < cutoff * cutoff); };
        pairs[hit] = {own.number, other.number, d};
        hits_[hit] = within(own.inner_radius + other.inner_radius) +
                     within(own.outer_radius + other.outer_radius);
        if (!neighbours_.empty() && hits_[hit] > 0) {
          count_neighbour(i);
          count_neighbour(candidate_atoms_[p]);
        }
      }
      sort_out(pairs, found);
      check_limits(i, inner_count_ + outer_count_ - pairs_before);
    }
  }

  // hits_ says how many of its cutoffs each pair is within. Without branches: a pair goes to both
  // lists, and at most one of them grows.
  void sort_out(Pair* pairs, int count) {
    Pair* inner = inner_.data() + inner_count_;
    Pair* outer = pairs;
    for (int p = 0; p < count; ++p) {
      const Pair pair = pairs[p];
      const auto cutoffs = unsigned(hits_[p]);
      *inner = pair;
      *outer = pair;
      inner += cutoffs / 2;
      outer += cutoffs % 2;
    }
    inner_count_ = inner - inner_.data();
    outer_count_ = outer - outer_.data();
  }

  void count_neighbour(int atom) {
    if (++neighbours_[atom] > limits_.neighbours) {
      refuse_neighbours(atom);
    }
  }

  void check_limits(int atom, std::size_t own_pairs) {
    if (own_pairs > std::size_t(limits_.neighbours)) {
      refuse_neighbours(atom);
    }
    if (dropped_pairs_ + inner_count_ + outer_count_ > limits_.pairs) {
      frame_.header_place(file_).fail("the frame has more than the limit of {} pairs{}",
                                      limits_.pairs, limits_.why_pairs);
    }
    if (only_counting_) {
      dropped_pairs_ += std::exchange(inner_count_, 0) + std::exchange(outer_count_, 0);
    }
  }

  [[noreturn]] void refuse_neighbours(int atom) const {
    Place{file_, frame_.atom_line(atom), frame_.number}.fail(
        "the atom has more than the limit of {} neighbours{}", limits_.neighbours,
        limits_.why_neighbours);
  }

  void make_room(int found) {
    const auto grow = [&](std::vector<Pair>& pairs, std::size_t count) {
      constexpr std::size_t spare = 512;
      if (count + found > pairs.size()) {
        pairs.resize(count + found + std::min<std::size_t>(spare, found * atoms_.size() / 2));
      }
    };
    grow(inner_, inner_count_);
    grow(outer_, outer_count_);
  }

  [[noreturn]] void refuse_same_place(int i, int j) const {
    Place{file_, frame_.atom_line(std::max(i, j)), frame_.number}.fail(
        "the atom is at the same place as the one on line {}", frame_.atom_line(std::min(i, j)));
  }

  const Frame& frame_;
  const PairLimits& limits_;
  std::span<const SearchedAtom> atoms_;
  std::string_view file_;
  double cutoff_;
  Points points_;
  cpu::FindNear* find_near_ = cpu::best_instruction_set().find_near;

  // The points that the present centres may be near.
  std::size_t column_step_;
  std::vector<double> columns_;  // all x, all y, all z
  std::vector<int> candidate_atoms_;
  std::size_t candidates_ = 0;
  std::vector<int> hits_;

  std::vector<Pair> inner_, outer_;
  std::size_t inner_count_ = 0, outer_count_ = 0;

  // The general limit of neighbours only guards the memory, so it is held against the pairs that an
  // atom finds itself. A lower one must be exact, and needs these counts.
  std::vector<int> neighbours_;
  bool only_counting_ = false;
  std::size_t dropped_pairs_ = 0;  // while only counting
};

}  // namespace

PairList find_pairs(const Frame& frame, std::span<const SearchedAtom> atoms, std::string_view file,
                    const PairLimits& limits) {
  NEP_ASSERT(frame.atoms() > 0 && std::ssize(atoms) == frame.atoms());
  return PairSearch(frame, atoms, file, limits).run();
}

std::vector<Pair> find_pairs(const Frame& frame, double cutoff, std::string_view file) {
  std::vector<SearchedAtom> atoms(frame.atoms());
  for (int i = 0; i < frame.atoms(); ++i) {
    atoms[i] = {i, 0, float(cutoff / 2)};
  }
  return find_pairs(frame, atoms, file).all;
}

void check_periodicity(const Frame& frame, double cutoff, std::string_view file) {
  if (!frame.periodicity_in_doubt || open_edges_are_clear(frame, cutoff)) {
    return;
  }
  Frame all_periodic = frame;
  all_periodic.periodic.fill(true);
  if (find_pairs(all_periodic, cutoff, file).size() > find_pairs(frame, cutoff, file).size()) {
    frame.header_place(file).fail(
        "pbc says that the frame is not periodic along an edge, yet images along it lie within the "
        "cutoff. Choose --pbc always, as GPUMD and TorchNEP do, or --pbc file");
  }
}

}  // namespace nep
