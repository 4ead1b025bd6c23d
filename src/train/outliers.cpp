#include "src/train/outliers.hpp"

#include <algorithm>

namespace nep {
namespace {

double median_of(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

void add_to(LogHistogram& sum, const LogHistogram& more) {
  std::ranges::transform(sum.counts, more.counts, sum.counts.begin(), std::plus());
}

// The share of the frames whose errors are not a hundred times those of most others. So even one in
// five may be grossly wrong. Forces get no such test: near equilibrium theirs are tiny by right.
double plausible_share(const LogHistogram& rmses, int kind) {
  const double highest = 100 * rmses.quantile(0.75);
  double plausible = 0;
  double all = 0;
  for (int bin = 0; bin < LogHistogram::bins; ++bin) {
    plausible += LogHistogram::lower_edge(bin) < highest ? rmses.counts[bin] : 0;
    all += rmses.counts[bin];
  }
  return kind == target::force || all == 0 ? 1 : plausible / all;
}

}  // namespace

double frame_rmse(const Frame& frame, const LossSums& sums, int kind) {
  const std::size_t labels = targets[kind].counted_labels(frame).size();
  return labels == 0 ? NAN : std::sqrt(sums.squares[kind] / double(labels));
}

void ErrorSpread::add(const Frame& frame, const LossSums& sums) {
  // Forces that vanish by symmetry are met to rounding, and say nothing of the usual error.
  constexpr double rounding = 1e-5;
  constexpr double unusual_excess = 4;  // such frames are that much harder to fit by right
  for (int kind = 0; kind < target::count; ++kind) {
    if (const double rmse = targets[kind].is_fitted() ? frame_rmse(frame, sums, kind) : NAN;
        rmse > rounding) {
      frame_rmses[kind].add(rmse);
      excesses[kind].add(frame.is_unusual ? rmse / unusual_excess : rmse);
    }
  }
}

ErrorSpread& ErrorSpread::operator+=(const ErrorSpread& other) {
  for (int kind = 0; kind < target::count; ++kind) {
    add_to(frame_rmses[kind], other.frame_rmses[kind]);
    add_to(excesses[kind], other.excesses[kind]);
  }
  return *this;
}

ByTarget ErrorSpread::limits() const {
  constexpr double usual_share = 0.95;  // so up to one frame in twenty may be wrong
  constexpr double limit_over_usual = 3;
  constexpr double outlier_over_usual = 8;  // the hardest sound frames reach about 6
  ByTarget limits{};
  for (int kind = 0; kind < target::count; ++kind) {
    const double usual =
        frame_rmses[kind].quantile(usual_share * plausible_share(frame_rmses[kind], kind));
    if (excesses[kind].quantile(1) > outlier_over_usual * usual) {
      limits[kind] = limit_over_usual * usual;
    }
  }
  return limits;
}

double robust_mean(std::vector<WeightedValue> values, bool may_have_outliers) {
  constexpr double near = 8;  // median deviations, which is 5.4 standard deviations of a Gaussian
  std::erase_if(values,
                [](const WeightedValue& v) { return !(v.weight > 0 && std::isfinite(v.value)); });
  if (values.empty()) {
    return 0;
  }
  std::ranges::sort(values, {},
                    [](const WeightedValue& v) { return std::pair(v.value, v.weight); });
  const double centre = values[values.size() / 2].value;
  std::vector<double> deviations(values.size());
  std::ranges::transform(values, deviations.begin(),
                         [&](const WeightedValue& v) { return std::abs(v.value - centre); });
  const double reach = may_have_outliers ? near * median_of(deviations) : INFINITY;
  WeightedValue sum{};
  for (const auto& [value, weight] : values) {
    if (std::abs(value - centre) <= reach) {
      sum.value += weight * value;
      sum.weight += weight;
    }
  }
  return sum.value / sum.weight;
}

}  // namespace nep
