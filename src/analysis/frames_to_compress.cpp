#include "src/analysis/frames_to_compress.hpp"

#include <cmath>
#include <numeric>
#include <utility>

namespace nep {
namespace {
constexpr std::size_t most_compressed_frames = 3;
}

void FramesToCompress::consider(const Frame& frame, const Prediction& prediction) {
  constexpr int small = 16;
  constexpr int largest = 1000;
  if (frame.periodic != std::array{true, true, true} || frame.atoms() > largest) {
    return;
  }
  double squares = std::inner_product(prediction.virial.begin(), prediction.virial.end(),
                                      prediction.virial.begin(), 0.0) /
                   frame.atoms();
  for (const auto& [x, y, z] : prediction.forces) {
    squares += x * x + y * y + z * z;
  }
  // By size, then by strain and forces. A lone atom in a box is calm, but says nothing.
  const bool is_dense = frame.volume() < 100.0 * frame.atoms();
  if (const double unrest = squares / frame.atoms(); std::isfinite(unrest)) {
    consider(std::max(small, frame.atoms()) + (is_dense ? 0 : largest) + unrest / (1 + unrest),
             frame);
  }
}

void FramesToCompress::consider(double cost, const Frame& frame) {
  const auto key_of = [](const Candidate& c) { return std::pair(c.cost, c.frame.number); };
  const std::pair key(cost, frame.number);
  if (best_.size() == most_compressed_frames && key > key_of(best_.back())) {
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
  best_.resize(std::min(best_.size(), most_compressed_frames));
}

void FramesToCompress::join(const World& world) {
  std::vector<double> costs;
  std::string packed;
  for (const auto& [cost, frame] : std::exchange(best_, {})) {
    costs.push_back(cost);
    pack_frame(frame, packed);
  }
  const std::vector<char> all = world.gather_items(std::vector(packed.begin(), packed.end()));
  std::string_view rest(all.data(), all.size());
  for (const double cost : world.gather_items(costs)) {
    consider(cost, unpack_frame(rest));
  }
}

std::vector<Frame> FramesToCompress::frames() const {
  constexpr int atoms_for_more = 100;
  std::vector<Frame> frames;
  for (const Candidate& candidate : best_) {
    if (frames.empty() || candidate.frame.atoms() <= atoms_for_more) {
      frames.push_back(candidate.frame);
    }
  }
  return frames;
}

}  // namespace nep
