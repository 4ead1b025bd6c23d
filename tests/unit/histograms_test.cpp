#include "src/analysis/histograms.hpp"

#include <algorithm>
#include <map>

#include "tests/unit/catch.hpp"
#include "tests/unit/support.hpp"

namespace nep::test {

TEST_CASE("a density grid counts each point in its bin, at any scale and in any order", "[data]") {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    INFO("seed " << seed);
    Random random{seed};
    const double centre = random.uniform(-1, 1) * std::pow(10, random.uniform(-3, 6));
    std::vector<std::array<double, 2>> points(300);
    for (auto& [x, y] : points) {
      const double reach = std::pow(10, random.uniform(-6, double(seed % 8) - 3));
      x = centre + random.uniform(-reach, reach);
      y = centre + random.uniform(-reach, reach);
    }

    std::vector<double> widths;
    for (int order = 0; order < 2; ++order) {
      random.shuffle(points);
      DensityGrid grid;
      grid.add(NAN, 0);
      for (const auto& [x, y] : points) {
        grid.add(x, y);
      }
      std::map<std::array<double, 2>, double> expected;
      for (const auto& [x, y] : points) {
        expected[{std::floor(x / grid.width()), std::floor(y / grid.width())}] += 1;
      }
      CHECK(std::ranges::all_of(expected, [&](const auto& bin) {
        return grid.count(std::int64_t(bin.first[0]), std::int64_t(bin.first[1])) == bin.second;
      }));
      CHECK(grid.last_bin() - grid.first_bin() >= DensityGrid::side / 2 - 1);
      widths.push_back(grid.width());
    }
    CHECK(widths[0] == widths[1]);
  }
}

TEST_CASE("a logarithmic histogram gives quantiles to within a bin", "[data]") {
  Random random{1};
  std::vector<double> sizes(1000);
  LogHistogram histogram;
  for (double& size : sizes) {
    size = std::pow(10, random.uniform(-7, 4));
    histogram.add(random.uniform(-1, 1) < 0 ? -size : size);
  }
  std::ranges::sort(sizes);
  for (const int count : {1, 125, 500, 875, 1000}) {
    const double ratio = histogram.quantile(count / 1000.0) / sizes[count - 1];
    CHECK(ratio >= 1);
    CHECK(ratio < 1.19);
  }
}

}  // namespace nep::test
