#include "src/parallel/run_clock.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <utility>

#include "src/base/text.hpp"

namespace nep {
namespace {

std::atomic<int> received_signal = 0;

// Schedulers send a signal more than once, so a second one changes nothing.
extern "C" void hold_signal(int number) { received_signal = number; }

double seconds_until_slurm_deadline() {
  const char* const end = std::getenv("SLURM_JOB_END_TIME");
  const std::int64_t time = end != nullptr ? parse_integer(end).value_or(0) : 0;
  return time > 0 ? double(time - std::time(nullptr)) : INFINITY;
}

}  // namespace

RunClock::RunClock(const ClockOptions& options)
    : checkpoint_seconds_(options.checkpoint_seconds),
      deadline_(
          std::min(options.time_limit_seconds.value_or(INFINITY), seconds_until_slurm_deadline())) {
  deadline_ -= std::min(60.0, deadline_ / 10);  // to write the checkpoint in
  std::signal(SIGUSR1, hold_signal);
}

void RunClock::start_training() {
  std::signal(SIGTERM, hold_signal);
  std::signal(SIGINT, hold_signal);
  since_checkpoint_ = since_poll_ = {};
}

RunClock::Due RunClock::poll(const World& world) {
  constexpr double report_seconds = 2;
  longest_gap_ = std::max(longest_gap_, std::exchange(since_poll_, {}).seconds());
  std::array<std::int64_t, 4> flags{std::int64_t(since_report_.seconds() > report_seconds),
                                    std::int64_t(since_checkpoint_.seconds() > checkpoint_seconds_),
                                    std::int64_t(since_start_.seconds() + longest_gap_ > deadline_),
                                    received_signal};
  world.reduce(World::Reduce::max, flags);
  const auto [report, checkpoint, late, signal] = flags;
  if (report != 0) {
    since_report_ = {};
  }
  if (checkpoint != 0) {
    since_checkpoint_ = {};
  }
  const char* const reason = signal == SIGUSR1   ? "signal USR1"
                             : signal == SIGTERM ? "signal TERM"
                             : signal == SIGINT  ? "signal INT"
                             : late != 0         ? "the time limit"
                                                 : nullptr;
  return {report != 0, checkpoint != 0, reason};
}

}  // namespace nep
