// An atom's features are the derivatives of its energy by its network's weights. With descriptors
// q, outputs h and slopes g = w1 (1 - h^2) of the neurons, they are g (x) (q, -1) and h. So each is
// the product of two factors from the short vector (g, q, -1, h, 1).
#pragma once

#include <array>

#include "src/backend/hidden_layer.hpp"
#include "src/select/dense.hpp"

namespace nep {

using FactorPair = std::array<int, 2>;

class Factors {
 public:
  // The model is as read_nep_txt() gives it.
  Factors(const Model& model, int type) : layer_(model.network, type) {}

  int neurons() const { return layer_.shape().neurons; }
  int inputs() const { return layer_.shape().descriptors + 1; }  // with the -1
  int size() const { return 2 * neurons() + inputs() + 1; }
  // The rows of g, of (q, -1) and of h, each as its first and its count.
  std::array<std::array<int, 2>, 3> parts() const {
    return {{{0, neurons()}, {neurons(), inputs()}, {neurons() + inputs(), neurons()}}};
  }
  // In GPUMD's order: for each neuron its weights, its bias and its output weight.
  std::vector<FactorPair> features() const;

  Floats for_atoms(const FloatsRef& descriptors) const;

 private:
  HiddenLayer layer_;
};

// A row for each pair: the product of those two rows.
Floats pair_products(const FloatsRef& factors, const std::vector<FactorPair>& pairs);

}  // namespace nep
