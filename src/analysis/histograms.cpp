#include "src/analysis/histograms.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace nep {

void LogHistogram::add(double value) {
  const double fourth_power = (value * value) * (value * value);
  const int exponent = int(std::bit_cast<std::uint64_t>(fourth_power) >> 52U & 0x7FFU) - 1023;
  counts[std::clamp(exponent + bin_of_one, 0, bins - 1)] += 1;
}

double LogHistogram::quantile(double share) const {
  double left = share * std::reduce(counts.begin(), counts.end());
  int bin = 0;
  for (; bin < bins && left > 0; ++bin) {
    left -= counts[bin];
  }
  return bin == 0 ? 0 : lower_edge(bin);
}

void DensityGrid::cover(double low, double high) {
  const std::int64_t first = empty() ? 0 : first_bin();
  const std::int64_t last = empty() ? -1 : last_bin();
  counts_.resize(std::size_t(side) * side);
  low_ = std::min(low_, low);
  high_ = std::max(high_, high);
  int halvings = 0;
  while (std::max(-low_, high_) * per_unit_ > 0x1p52 || last_bin() - first_bin() >= side) {
    per_unit_ /= 2;
    halvings = std::min(halvings + 1, 62);
  }
  if (halvings == 0) {
    return;
  }
  const std::vector<double> fine = std::exchange(counts_, std::vector<double>(counts_.size()));
  for (std::int64_t row = first; row <= last; ++row) {
    for (std::int64_t column = first; column <= last; ++column) {
      at(column >> halvings, row >> halvings) += fine[place(column, row)];
    }
  }
}

void DensityGrid::join(const World& world) {
  std::array<double, 2> ends{-low_, high_};
  world.reduce(World::Reduce::max, ends);
  if (-ends[0] <= ends[1]) {
    cover(-ends[0], ends[1]);
    world.reduce(World::Reduce::sum, counts_);
  }
}

}  // namespace nep
