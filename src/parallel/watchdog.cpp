#include "src/parallel/watchdog.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <utility>

#include "src/base/text.hpp"

namespace nep {
namespace {

constexpr double default_limit_minutes = 30;

double read_limit_seconds(std::string& complaint) {
  for (const char* name : {"NEP_DIST_TIMEOUT_MIN", "TORCHNEP_DIST_TIMEOUT_MIN"}) {
    if (const char* text = std::getenv(name)) {
      const double minutes = parse_real(trim(text)).value_or(0);
      if (minutes > 0) {
        return 60 * minutes;
      }
      complaint = fmt::format("{} is {}; give a positive number of minutes", name, quote(text));
    }
  }
  return 60 * default_limit_minutes;
}

}  // namespace

Watchdog::Wait::Wait(Watchdog& watchdog, const char* operation)
    : watchdog_(watchdog), outer_(watchdog.operation_) {
  ++watchdog.waits_begun_;
  watchdog.operation_ = outer_ != nullptr ? outer_ : operation;
}

Watchdog::Wait::~Wait() { watchdog_.operation_ = outer_; }

Watchdog::Watchdog()
    : limit_seconds_(read_limit_seconds(complaint_)), thread_([this] { watch(); }) {}

Watchdog::~Watchdog() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Watchdog::identify(int rank, std::vector<std::string> hosts) {
  const std::lock_guard lock(mutex_);
  rank_ = rank;
  hosts_ = std::move(hosts);
}

void Watchdog::use_folder(std::filesystem::path folder) {
  const std::lock_guard lock(mutex_);
  folder_ = std::move(folder);
  std::error_code ignored;
  std::filesystem::remove(mark_of(rank_), ignored);  // from an earlier job
}

std::filesystem::path Watchdog::mark_of(int rank) const {
  return folder_ / fmt::format(".waiting-{}", rank);
}

void Watchdog::watch() {
  const std::chrono::duration<double> period(std::min(1.0, limit_seconds_ / 20));
  unsigned wait = 0;
  // Periods are counted, not the clock, which runs on while a scheduler has the job suspended.
  double waited = 0;
  bool marked = false;
  std::unique_lock lock(mutex_);
  while (!wake_.wait_for(lock, period, [this] { return stopping_; })) {
    const char* const operation = operation_;
    waited += period.count();
    if (operation == nullptr || wait != waits_begun_) {
      wait = waits_begun_;
      waited = 0;
      if (std::exchange(marked, false)) {
        std::error_code ignored;
        std::filesystem::remove(mark_of(rank_), ignored);
      }
    } else if (waited > limit_seconds_) {
      give_up(operation);
    } else if (waited > limit_seconds_ / 2 && !marked && !folder_.empty()) {
      marked = std::ofstream(mark_of(rank_)).good();
    }
  }
}

void Watchdog::give_up(const char* operation) const {
  std::string missing;
  bool lowest_waiting = true;
  for (int rank = 0; !folder_.empty() && rank < int(hosts_.size()); ++rank) {
    std::error_code ignored;
    if (std::filesystem::exists(mark_of(rank), ignored)) {
      lowest_waiting = lowest_waiting && rank >= rank_;
    } else if (rank != rank_) {
      missing += fmt::format("{} rank {} on {}", missing.empty() ? "; no sign of" : ",", rank,
                             hosts_[rank]);
    }
  }
  if (!lowest_waiting) {  // let the lowest rank speak for all
    std::this_thread::sleep_for(std::chrono::seconds(10));
  }
  const std::string who =
      hosts_.empty() ? "a rank" : fmt::format("rank {} on {}", rank_, hosts_[rank_]);
  fmt::print(stderr, "error: {} timed out after {} in {}{}. NEP_DIST_TIMEOUT_MIN sets the limit.\n",
             who, format_duration(limit_seconds_), operation, missing);
  std::_Exit(timeout_status);
}

}  // namespace nep
