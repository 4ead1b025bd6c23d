#include "src/analysis/trial_frames.hpp"

#include <cmath>
#include <numeric>
#include <utility>

namespace nep {

std::vector<Frame> gather_frames(const World& world, const std::vector<Frame>& frames) {
  std::string packed;
  for (const Frame& frame : frames) {
    pack_frame(frame, packed);
  }
  const std::vector<char> bytes = world.gather_items(std::vector(packed.begin(), packed.end()));
  std::vector<Frame> all;
  for (std::string_view rest(bytes.data(), bytes.size()); !rest.empty();) {
    all.push_back(unpack_frame(rest));
  }
  return all;
}

void CheapestFrames::consider(double cost, const Frame& frame) {
  constexpr std::size_t most_frames = 3;
  const auto key_of = [](const Candidate& c) { return std::pair(c.cost, c.frame.number); };
  const std::pair key(cost, frame.number);
  if (best_.size() == most_frames && key > key_of(best_.back())) {
    return;
  }
  const ElementSet elements = frame.element_set();
  const auto alike =
      std::ranges::find(best_, elements, [](const Candidate& c) { return c.frame.element_set(); });
  if (alike == best_.end()) {
    best_.push_back({cost, frame});
  } else if (key < key_of(*alike)) {
    *alike = {cost, frame};
  }
  std::ranges::sort(best_, {}, key_of);
  best_.resize(std::min(best_.size(), most_frames));
}

void CheapestFrames::join(const World& world) {
  const std::vector<Frame> all = gather_frames(world, frames());
  std::vector<double> costs;
  std::ranges::transform(std::exchange(best_, {}), std::back_inserter(costs), &Candidate::cost);
  costs = world.gather_items(costs);
  for (std::size_t i = 0; i < all.size(); ++i) {
    consider(costs[i], all[i]);
  }
}

std::vector<Frame> CheapestFrames::frames() const {
  std::vector<Frame> frames;
  std::ranges::transform(best_, std::back_inserter(frames), &Candidate::frame);
  return frames;
}

void TrialFrames::consider(const Frame& frame, const Prediction& prediction) {
  constexpr int small = 16;
  constexpr int largest = 1000;
  if (frame.atoms() > largest) {
    return;
  }
  double squares = std::inner_product(prediction.virial.begin(), prediction.virial.end(),
                                      prediction.virial.begin(), 0.0) /
                   frame.atoms();
  for (const auto& [x, y, z] : prediction.forces) {
    squares += x * x + y * y + z * z;
  }
  if (!std::isfinite(squares)) {
    return;
  }
  const double unrest = squares / (frame.atoms() + squares);  // from 0 to 1
  // A lone atom in a box is calm, but says nothing.
  const int if_sparse = is_condensed(frame) ? 0 : largest;
  if (is_bulk(frame)) {
    to_compress_.consider(if_sparse + std::max(small, frame.atoms()) + unrest, frame);
  }
  if (!for_a_verdict_) {
    return;
  }
  crystals_.consider(frame, prediction);
  // A frame with forces of over 3 eV/angstrom may blow up under any model.
  constexpr double too_restless = 0.9;
  if ((is_condensed(frame) || frame.atoms() > 1) && unrest < too_restless) {
    constexpr int affordable = 300;
    const bool is_a_dimer = frame.atoms() == 2 && !is_condensed(frame);
    const int if_ill_sized = frame.atoms() > affordable || is_a_dimer ? element_count : 0;
    to_heat_.consider(if_sparse + if_ill_sized - double(frame.element_set().count()) + unrest,
                      frame);
  }
}

void TrialFrames::join(const World& world) {
  to_compress_.join(world);
  if (for_a_verdict_) {
    to_heat_.join(world);
    crystals_.join(world);
  }
}

std::vector<Frame> TrialFrames::to_compress() const {
  constexpr int atoms_for_more = 100;
  std::vector<Frame> frames;
  for (const Frame& frame : to_compress_.frames()) {
    if (frames.empty() || frame.atoms() <= atoms_for_more) {
      frames.push_back(frame);
    }
  }
  return frames;
}

}  // namespace nep
