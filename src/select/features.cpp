#include "src/select/features.hpp"

#include "src/base/parallel.hpp"

namespace nep {

std::vector<FactorPair> Factors::features() const {
  std::vector<FactorPair> pairs;
  for (int h = 0; h < neurons(); ++h) {
    for (int d = 0; d < inputs(); ++d) {
      pairs.push_back({h, neurons() + d});
    }
    pairs.push_back({neurons() + inputs() + h, size() - 1});
  }
  return pairs;
}

Floats Factors::for_atoms(const FloatsRef& descriptors) const {
  NEP_ASSERT(descriptors.rows() == inputs() - 1);
  Floats factors(size(), descriptors.cols());
  layer_.run(descriptors.cols(), {descriptors.data(), descriptors.outerStride()},
             {factors.data() + neurons() + inputs(), size()}, {factors.data(), size()});
  factors.middleRows(neurons(), inputs() - 1) = descriptors;
  factors.row(neurons() + inputs() - 1).setConstant(-1);
  factors.bottomRows(1).setOnes();
  return factors;
}

Floats pair_products(const FloatsRef& factors, const std::vector<FactorPair>& pairs) {
  Floats result(pairs.size(), factors.cols());
  parallel_for(factors.cols(), [&](std::size_t atom) {
    const float* const own = factors.col(Eigen::Index(atom)).data();
    float* next = result.col(Eigen::Index(atom)).data();
    for (const auto& [first, second] : pairs) {
      *next++ = own[first] * own[second];
    }
  });
  return result;
}

}  // namespace nep
