// Picks from a stream, in bounded memory, the frames on which a model is tried beyond its data.
#pragma once

#include "src/analysis/lowest_crystals.hpp"

namespace nep {

// The three frames of the least cost, of which no two have the same elements.
class CheapestFrames {
 public:
  void consider(double cost, const Frame& frame);
  void join(const World& world);
  std::vector<Frame> frames() const;

 private:
  struct Candidate {
    double cost;
    Frame frame;
  };
  std::vector<Candidate> best_;  // by cost
};

class TrialFrames {
 public:
  explicit TrialFrames(bool for_a_verdict) : for_a_verdict_(for_a_verdict) {}

  void consider(const Frame& frame, const Prediction& prediction);
  // Collective; after the last consider().
  void join(const World& world);

  // Small, calm and periodic.
  std::vector<Frame> to_compress() const;
  // For a verdict only: calm frames with many elements, and the lowest crystals.
  std::vector<Frame> to_heat() const { return to_heat_.frames(); }
  std::vector<Crystal> crystals() const { return crystals_.crystals(); }

 private:
  bool for_a_verdict_;
  CheapestFrames to_compress_, to_heat_;
  LowestCrystals crystals_;
};

// Every rank's frames, in rank order.
std::vector<Frame> gather_frames(const World& world, const std::vector<Frame>& frames);

}  // namespace nep
