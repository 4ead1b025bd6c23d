#pragma once

#include <chrono>
#include <map>
#include <string>

namespace nep {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Wall-clock seconds by phase, for summary.json.
class PhaseTimes {
 public:
  // Runs `work`, and returns what it returns.
  template <class Work>
  decltype(auto) time(const char* phase, Work work) {
    const Timer timer{seconds_[phase], {}};
    return work();
  }

  double& operator[](const std::string& phase) { return seconds_[phase]; }
  const std::map<std::string, double>& all() const { return seconds_; }

 private:
  struct Timer {
    double& total;
    Stopwatch watch;
    ~Timer() { total += watch.seconds(); }
  };

  std::map<std::string, double> seconds_;
};

}  // namespace nep
