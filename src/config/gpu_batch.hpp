// How large a batch brings GPUs to a given error soonest. docs/training.md has the reasoning.
#pragma once

#include <algorithm>
#include <cmath>

namespace nep {

inline constexpr double fewest_steps = 1500;  // of a run with the default epochs

// A batch's gain is its size over the usual one.
class GpuBatches {
 public:
  GpuBatches(double atoms, double usual_step_atoms, double usual_steps)
      : usual_step_atoms_(usual_step_atoms),
        usual_steps_(usual_steps),
        least_share_(std::clamp(0.25 * std::pow(2e4 / atoms, 0.4), 0.125, 0.25)),
        // As far as has been tried, and an epoch keeps a few steps, so that the batches differ.
        largest_gain_(std::min(4 / least_share_, atoms / usual_step_atoms / 4)) {}

  // Of the usual steps, for the same error.
  double share_of_steps(double gain) const { return least_share_ + (1 - least_share_) / gain; }

  int best_gain(int gpus) const {
    int best = 1;
    for (int gain = 2; gain <= largest_gain_ && share_of_steps(gain) * usual_steps_ >= fewest_steps;
         ++gain) {
      best = cost(gain, gpus) < cost(best, gpus) ? gain : best;
    }
    return best;
  }

  double least_cost(int gpus) const { return cost(best_gain(gpus), gpus); }

 private:
  // In proportion to the time of a run.
  double cost(int gain, int gpus) const {
    // What a step costs besides its atoms, in atoms: launches and the update, and the all-reduce.
    const double fixed = gpus == 1 ? 9000 : 12000;
    return share_of_steps(gain) * (fixed + gain * usual_step_atoms_ / gpus);
  }

  double usual_step_atoms_, usual_steps_;
  double least_share_;  // larger sets can do with fewer of their steps
  double largest_gain_;
};

}  // namespace nep
