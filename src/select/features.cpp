#include "src/select/features.hpp"

#include "src/base/parallel.hpp"

namespace nep {

Factors::Factors(const Model& model, int type) {
  const Shape& shape = model.network.shape;
  const float* const parameters = model.network.parameters.data();
  weights_ =
      Floats::Map(parameters + shape.weights(type), shape.neuron_width(), shape.descriptors + 1)
          .topRows(shape.neurons);
  weights_.rightCols(1) *= -1;
  output_weights_ = Eigen::VectorXf::Map(parameters + shape.output_weights(type), shape.neurons);
}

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

Floats Factors::of(Products& products, const FloatsRef& descriptors) const {
  Floats factors(size(), descriptors.cols());
  auto input_rows = factors.middleRows(neurons(), inputs());
  input_rows.topRows(inputs() - 1) = descriptors;
  input_rows.bottomRows(1).setConstant(-1);
  const Floats outputs = product(products, weights_, input_rows).array().tanh();
  factors.topRows(neurons()) = (1 - outputs.array().square()).colwise() * output_weights_.array();
  factors.middleRows(neurons() + inputs(), neurons()) = outputs;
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
