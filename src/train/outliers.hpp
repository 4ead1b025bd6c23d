// Keeps a few wrong or extreme frames from spoiling the fit of the others.
#pragma once

#include "src/analysis/histograms.hpp"
#include "src/data/targets.hpp"

namespace nep {

// How many times the limit an unusual frame's errors may reach before they are held back.
inline constexpr float unusual_leeway = 2;

// The RMS of a frame's errors in one target; NaN without such labels.
double frame_rmse(const Frame& frame, const LossSums& sums, int kind);

// How the frames' RMS errors are spread. Only doubles, so that ranks can sum them.
struct ErrorSpread {
  std::array<LogHistogram, target::count> frame_rmses{};
  // The same, with those of unusual frames scaled down.
  std::array<LogHistogram, target::count> excesses{};

  void add(const Frame& frame, const LossSums& sums);
  ErrorSpread& operator+=(const ErrorSpread& other);
  // For each target, the error past which the loss should hold a label back. It is 0, for no limit,
  // unless some frame lies far outside nearly all others.
  ByTarget limits() const;
};

struct WeightedValue {
  double value, weight;
};

// The weighted mean, without any values that lie far from the others; 0 without values. It does not
// depend on their order.
double robust_mean(std::vector<WeightedValue> values, bool may_have_outliers = true);

}  // namespace nep
