#pragma once

#include <optional>

#include "src/base/stopwatch.hpp"
#include "src/parallel/world.hpp"

namespace nep {

// EX_TEMPFAIL: the run stopped early and left a checkpoint. Job scripts requeue on it.
inline constexpr int stopped_early_status = 75;

struct ClockOptions {
  double checkpoint_seconds = 600;
  std::optional<double> time_limit_seconds;
};

// Says when to report, checkpoint or stop, from the clock and from signals.
class RunClock {
 public:
  // From here on USR1 is held for poll(). TERM and INT still end the process.
  explicit RunClock(const ClockOptions& options);
  RunClock(const RunClock&) = delete;
  RunClock& operator=(const RunClock&) = delete;

  // Once there is work to lose, TERM and INT are held too, until the process ends. A launcher may
  // send TERM as soon as the first rank has left, and the others must keep their exit status.
  void start_training();

  struct Due {
    bool report, checkpoint;
    const char* stop_reason;  // or null
  };
  // Collective: all ranks get the same answer.
  Due poll(const World& world);

 private:
  double checkpoint_seconds_;
  double deadline_;  // on since_start_
  Stopwatch since_start_, since_checkpoint_, since_report_, since_poll_;
  double longest_gap_ = 0;
};

}  // namespace nep
