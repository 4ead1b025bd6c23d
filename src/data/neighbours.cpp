#include "src/data/neighbours.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "src/data/images.hpp"

namespace nep {
namespace {

constexpr double same_place = 1e-4;  // angstrom

// Points sorted into cubes one cutoff wide. Where there would be far more cubes than points, as
// for a cluster in a huge box, the grid is folded onto itself. That only adds far candidates.
class Grid {
 public:
  Grid(const std::vector<Vector>& points, double cutoff) : inverse_width_(1 / cutoff) {
    Vector high = origin_ = points[0];
    for (const Vector& point : points) {
      for (int axis = 0; axis < 3; ++axis) {
        origin_[axis] = std::min(origin_[axis], point[axis]);
        high[axis] = std::max(high[axis], point[axis]);
      }
    }
    for (int axis = 0; axis < 3; ++axis) {  // with an empty layer on each side
      size_[axis] = std::int64_t((high[axis] - origin_[axis]) * inverse_width_) + 3;
    }
    while (double(size_[0]) * double(size_[1]) * double(size_[2]) >
           8.0 * double(points.size()) + 216) {
      *std::ranges::max_element(size_) /= 2;
    }

    std::vector<int> cubes(points.size());
    first_.assign(size_[0] * size_[1] * size_[2] + 1, 0);
    for (std::size_t p = 0; p < points.size(); ++p) {
      const Cube cube = cube_of(points[p]);
      cubes[p] = int(row_start(cube[1], cube[2]) + cube[0]);
      ++first_[cubes[p]];
    }
    std::partial_sum(first_.begin(), first_.end(), first_.begin());
    order_.resize(points.size());
    for (int p = int(points.size()) - 1; p >= 0; --p) {
      order_[--first_[cubes[p]]] = p;
    }
  }

  const std::vector<int>& order() const { return order_; }

  // Calls visit(first, end) for ranges of order() that cover the 27 cubes around a point.
  template <class Visit>
  void around(const Vector& point, Visit visit) const {
    const Cube cube = cube_of(point);
    const bool wraps = cube[0] == 0 || cube[0] == size_[0] - 1;
    for (int dz = -1; dz <= 1; ++dz) {
      for (int dy = -1; dy <= 1; ++dy) {
        const int* const row = &first_[row_start(beside(cube, 1, dy), beside(cube, 2, dz))];
        if (!wraps) {
          visit(row[cube[0] - 1], row[cube[0] + 2]);
          continue;
        }
        for (int dx = -1; dx <= 1; ++dx) {
          visit(row[beside(cube, 0, dx)], row[beside(cube, 0, dx) + 1]);
        }
      }
    }
  }

 private:
  using Cube = std::array<std::int64_t, 3>;

  Cube cube_of(const Vector& point) const {
    Cube cube{};
    for (int axis = 0; axis < 3; ++axis) {
      cube[axis] = std::int64_t((point[axis] - origin_[axis]) * inverse_width_) + 1;
      cube[axis] = cube[axis] < size_[axis] ? cube[axis] : cube[axis] % size_[axis];
    }
    return cube;
  }

  std::int64_t beside(const Cube& cube, int axis, int step) const {
    const std::int64_t index = cube[axis] + step;
    return index < 0 ? size_[axis] - 1 : index == size_[axis] ? 0 : index;
  }

  std::int64_t row_start(std::int64_t y, std::int64_t z) const {
    return (z * size_[1] + y) * size_[0];
  }

  double inverse_width_;
  Vector origin_{};
  Cube size_{};
  std::vector<int> first_;  // [cube + 1], in order_
  std::vector<int> order_;
};

class PairSearch {
 public:
  PairSearch(const Frame& frame, const std::array<bool, 3>& periodic, double cutoff,
             std::string_view file)
      : frame_(frame),
        file_(file),
        cutoff_(cutoff),
        points_(atoms_and_images(frame, periodic, cutoff, frame.header_place(file))),
        hits_(points_.atom.size() + 1) {}

  std::vector<Pair> run() && {
    constexpr int few_atoms = 64;  // trying every point then beats sorting them
    const int count = int(points_.atom.size());
    if (frame_.atoms() <= few_atoms) {
      for (int i = 0; i < frame_.atoms(); ++i) {
        int found = 0;
        for (int p = i + 1; p < count; ++p) {
          hits_[found] = p;
          found += int(is_near(points_.position[i], points_.position[p]));
        }
        add_pairs(i, found);
      }
      return std::move(pairs_);
    }

    const Grid grid(points_.position, cutoff_);
    const int* const order = grid.order().data();
    std::vector<Vector> sorted(count);
    for (int p = 0; p < count; ++p) {
      sorted[p] = points_.position[order[p]];
    }
    for (int i = 0; i < frame_.atoms(); ++i) {
      const Vector centre = points_.position[i];
      int found = 0;
      grid.around(centre, [&](int first, int end) {
        for (int p = first; p < end; ++p) {
          hits_[found] = order[p];
          found += int(is_near(centre, sorted[p])) & int(order[p] > i);
        }
      });
      add_pairs(i, found);
    }
    return std::move(pairs_);
  }

 private:
  bool is_near(const Vector& a, const Vector& b) const {
    const Vec3<double> d{b[0] - a[0], b[1] - a[1], b[2] - a[2]};
    return dot(d, d) < cutoff_ * cutoff_;
  }

  void add_pairs(int i, int found) {
    if (found > max_neighbours) {
      Place{file_, frame_.atom_line(i), frame_.number}.fail(
          "the atom has more than the limit of {} neighbours", max_neighbours);
    }
    const Vector& centre = points_.position[i];
    const std::size_t first = pairs_.size();
    pairs_.resize(first + found);
    for (int hit = 0; hit < found; ++hit) {
      const Vector& other = points_.position[hits_[hit]];
      const int j = points_.atom[hits_[hit]];
      const Vec3<float> d{float(other[0] - centre[0]), float(other[1] - centre[1]),
                          float(other[2] - centre[2])};
      if (dot(d, d) < same_place * same_place) {
        Place{file_, frame_.atom_line(std::max(i, j)), frame_.number}.fail(
            "the atom is at the same place as the one on line {}",
            frame_.atom_line(std::min(i, j)));
      }
      pairs_[first + hit] = {i, j, d};
    }
  }

  const Frame& frame_;
  std::string_view file_;
  double cutoff_;
  Points points_;
  std::vector<int> hits_;
  std::vector<Pair> pairs_;
};

}  // namespace

std::vector<Pair> find_pairs(const Frame& frame, double cutoff, std::string_view file) {
  std::vector<Pair> pairs = PairSearch(frame, frame.periodic, cutoff, file).run();
  if (frame.periodicity_in_doubt &&
      PairSearch(frame, {true, true, true}, cutoff, file).run().size() > pairs.size()) {
    frame.header_place(file).fail(
        "pbc says that the frame is not periodic along an edge, yet images along it lie within the "
        "cutoff. Choose --pbc always, as GPUMD and TorchNEP do, or --pbc file");
  }
  return pairs;
}

}  // namespace nep
