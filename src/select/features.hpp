// An atom's features are the derivatives of its energy by its network's weights. With descriptors
// q, outputs h and slopes g = w1 (1 - h^2) of the neurons, they are g (x) (q, -1) and h. So each is
// the product of two factors from the short vector (g, q, -1, h, 1).
#pragma once

#include <array>

#include "src/model/model.hpp"
#include "src/select/dense.hpp"

namespace nep {

using FactorPair = std::array<int, 2>;

class Factors {
 public:
  // The model is as read_nep_txt() gives it.
  Factors(const Model& model, int type);

  int neurons() const { return int(weights_.rows()); }
  int inputs() const { return int(weights_.cols()); }  // with the -1
  int size() const { return 2 * neurons() + inputs() + 1; }
  // The rows of g, of (q, -1) and of h, each as its first and its count.
  std::array<std::array<int, 2>, 3> parts() const {
    return {{{0, neurons()}, {neurons(), inputs()}, {neurons() + inputs(), neurons()}}};
  }
  // In GPUMD's order: for each neuron its weights, its bias and its output weight.
  std::vector<FactorPair> features() const;

  Floats of(Products& products, const FloatsRef& descriptors) const;

 private:
  Floats weights_;
  Eigen::VectorXf output_weights_;
};

// A row for each pair: the product of those two rows.
Floats pair_products(const FloatsRef& factors, const std::vector<FactorPair>& pairs);

}  // namespace nep
