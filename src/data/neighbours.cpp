#include "src/data/neighbours.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "src/data/images.hpp"

namespace nep {
namespace {

constexpr double same_place = 1e-4;  // angstrom

// Points sorted into rows along x, which are one cutoff wide and are cut into thin slices. Where
// there would be far more slices than points, as for a cluster in a huge box, the grid is folded
// onto itself. That only adds far candidates.
class Grid {
 public:
  Grid(const std::vector<Vector>& points, double cutoff)
      : per_angstrom_{slices_per_cutoff / cutoff, 1 / cutoff, 1 / cutoff} {
    Vector high = origin_ = points[0];
    for (const Vector& point : points) {
      for (int axis = 0; axis < 3; ++axis) {
        origin_[axis] = std::min(origin_[axis], point[axis]);
        high[axis] = std::max(high[axis], point[axis]);
      }
    }
    std::array<std::int64_t, 3> cutoffs{};
    for (int axis = 0; axis < 3; ++axis) {  // with an empty layer on each side
      origin_[axis] -= 1.4142 * cutoff;     // no round number, to keep crystal planes off the edges
      cutoffs[axis] = std::int64_t((high[axis] - origin_[axis]) / cutoff) + 3;
    }
    while (double(cutoffs[0]) * double(cutoffs[1]) * double(cutoffs[2]) >
           2.0 * double(points.size()) + 512) {
      *std::ranges::max_element(cutoffs) /= 2;
    }
    size_ = {cutoffs[0] * slices_per_cutoff, cutoffs[1], cutoffs[2]};

    std::vector<int> slices(points.size());
    first_.assign(size_[0] * size_[1] * size_[2] + 1, 0);
    for (std::size_t p = 0; p < points.size(); ++p) {
      const Vector at = coordinates(points[p]);
      slices[p] = int(row_start(at[1], at[2]) + folded(0, at[0]));
      ++first_[slices[p]];
    }
    std::partial_sum(first_.begin(), first_.end(), first_.begin());
    order_.resize(points.size());
    for (int p = int(points.size()) - 1; p >= 0; --p) {
      order_[--first_[slices[p]]] = p;
    }
  }

  const std::vector<int>& order() const { return order_; }

  // Calls visit(first, end) for ranges of order() that cover the sphere around a point.
  template <class Visit>
  void around(const Vector& point, Visit visit) const {
    const Vector at = coordinates(point);
    const auto gap = [&](int axis, int step) {  // to the next row, in cutoffs
      const double into_row = at[axis] - double(std::int64_t(at[axis]));
      return step < 0 ? into_row : step * (1 - into_row);
    };
    for (int dz = -1; dz <= 1; ++dz) {
      for (int dy = -1; dy <= 1; ++dy) {
        const double room = 1 + 1e-6 - gap(1, dy) * gap(1, dy) - gap(2, dz) * gap(2, dz);
        const double reach = slices_per_cutoff * std::sqrt(std::max(0.0, room));
        const int* const row = &first_[row_start(at[1] + dy, at[2] + dz)];
        const std::int64_t low = folded(0, at[0] - reach);
        const std::int64_t high = folded(0, at[0] + reach);
        if (low > high) {
          visit(row[low], row[size_[0]]);
        }
        visit(row[low > high ? 0 : low], row[high + 1]);
      }
    }
  }

 private:
  static constexpr int slices_per_cutoff = 4;

  Vector coordinates(const Vector& point) const {
    return {(point[0] - origin_[0]) * per_angstrom_[0], (point[1] - origin_[1]) * per_angstrom_[1],
            (point[2] - origin_[2]) * per_angstrom_[2]};
  }

  std::int64_t folded(int axis, double coordinate) const {
    const auto index = std::int64_t(coordinate);
    return index < size_[axis] ? index : index % size_[axis];
  }

  std::int64_t row_start(double y, double z) const {
    return (folded(2, z) * size_[1] + folded(1, y)) * size_[0];
  }

  Vector per_angstrom_;
  Vector origin_{};
  std::array<std::int64_t, 3> size_{};
  std::vector<int> first_;  // [slice + 1], in order_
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
    if (i == 0) {  // the first atom owns about twice its share of the pairs
      pairs_.reserve(std::min<std::size_t>(std::size_t(found) * frame_.atoms(), 1U << 20U));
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
