// Summaries of any number of values in fixed memory. They do not depend on the order of the values,
// nor on how ranks share them.
#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "src/parallel/world.hpp"

namespace nep {

// Of absolute values, in four bins to a factor of 2. Only doubles, so that ranks can sum them.
struct LogHistogram {
  static constexpr int bins = 200;
  static constexpr int bin_of_one = 120;
  std::array<double, bins> counts{};

  void add(double value);
  static double lower_edge(int bin) { return std::exp2((bin - bin_of_one) / 4.0); }
  // The upper edge of the bin that holds it; 0 without values.
  double quantile(double share) const;
};

// Counts points (x, y) in square bins. The bins' width is the least power of 2 at which the grid
// covers all values.
class DensityGrid {
 public:
  static constexpr int side = 128;

  void add(double x, double y) {
    if (!(x >= low_ && x <= high_ && y >= low_ && y <= high_)) {
      if (!(std::abs(x) + std::abs(y) < largest)) {
        return;
      }
      cover(std::min(x, y), std::max(x, y));
    }
    at(bin_of(x), bin_of(y)) += 1;
  }
  void join(const World& world);

  bool empty() const { return counts_.empty(); }
  double width() const { return 1 / per_unit_; }
  // Bin i is from i * width() to (i + 1) * width(), on both axes.
  std::int64_t first_bin() const { return bin_of(low_); }
  std::int64_t last_bin() const { return bin_of(high_); }
  double count(std::int64_t column, std::int64_t row) const { return counts_[place(column, row)]; }

 private:
  static constexpr double largest = 1e18;

  std::int64_t bin_of(double value) const {
    const auto whole = std::int64_t(value * per_unit_);
    return whole - (value * per_unit_ < double(whole) ? 1 : 0);
  }
  // Bins wrap around in memory, so the covered range can move without a copy.
  static std::size_t place(std::int64_t column, std::int64_t row) {
    return std::uint64_t(row) % side * side + std::uint64_t(column) % side;
  }
  double& at(std::int64_t column, std::int64_t row) { return counts_[place(column, row)]; }
  void cover(double low, double high);

  double low_ = INFINITY, high_ = -HUGE_VAL;
  double per_unit_ = 0x1p24;
  std::vector<double> counts_;
};

}  // namespace nep
