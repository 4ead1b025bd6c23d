#pragma once

#include "src/backend/cpu/aligned_floats.hpp"
#include "src/model/model.hpp"

namespace nep {

// One type's neurons, run by the CPU kernels.
class HiddenLayer {
 public:
  // Values of consecutive atoms, which are `stride` floats apart.
  template <class Float>
  struct ByAtom {
    Float* first;
    std::ptrdiff_t stride;

    Float* operator[](std::ptrdiff_t atom) const { return first + atom * stride; }
  };

  HiddenLayer(const Network& network, int type);

  const Shape& shape() const { return shape_; }

  // From the network's inputs, as in Prediction::descriptors, finds each neuron's output h and the
  // slope dU/dz of the energy by its argument. Runs on OpenMP's threads.
  void run(std::ptrdiff_t atoms, ByAtom<const float> inputs, ByAtom<float> outputs,
           ByAtom<float> slopes) const;

 private:
  Shape shape_;
  AlignedFloats parameters_;
};

}  // namespace nep
