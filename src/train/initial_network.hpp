// Where training starts.
#pragma once

#include "src/parallel/world.hpp"
#include "src/train/frame_store.hpp"

namespace nep {

// Random parameters, on plain descriptors.
Network random_network(const Shape& shape, std::uint64_t seed, bool types_alike);

// Centres each type's inputs on its training atoms. A model without a scaler gets one from the
// descriptors' spread. One that is already trained keeps its predictions.
void normalize_inputs(const World& world, FrameStore& store, std::span<const int> training,
                      bool is_trained, Model& model);

// Gives each pair of types that `is_unseen` marks, as [t * types + u], the mean c of the centre
// type's other pairs.
void share_coefficients(const std::vector<bool>& is_unseen, Network& network);

}  // namespace nep
