#pragma once

#include "src/backend/prepared_frame.hpp"
#include "src/parallel/world.hpp"

namespace nep {

// Picks a few small, calm, periodic frames with different elements from a stream.
class FramesToCompress {
 public:
  void consider(const Frame& frame, const Prediction& prediction);
  void join(const World& world);
  std::vector<Frame> frames() const;

 private:
  struct Candidate {
    double cost;
    Frame frame;
  };
  void consider(double cost, const Frame& frame);

  std::vector<Candidate> best_;  // by cost
};

}  // namespace nep
