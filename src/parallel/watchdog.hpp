#pragma once

#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace nep {

inline constexpr int timeout_status = 3;

// Ends this process when it has waited too long for the other ranks, in MPI or NCCL alike. The
// launcher then ends the job. The limit is NEP_DIST_TIMEOUT_MIN minutes, or 30.
class Watchdog {
 public:
  // Marks a wait for as long as it lives. `operation` is a string literal.
  class Wait {
   public:
    Wait(Watchdog& watchdog, const char* operation);
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait();

   private:
    Watchdog& watchdog_;
    const char* outer_;
  };

  Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  // What is wrong with the time-out's variable, if anything.
  const std::string& complaint() const { return complaint_; }
  void identify(int rank, std::vector<std::string> hosts);
  // Ranks that have waited long leave a mark in this shared folder, which shows who is missing.
  void use_folder(std::filesystem::path folder);

 private:
  void watch();
  std::filesystem::path mark_of(int rank) const;
  [[noreturn]] void give_up(const char* operation) const;

  std::string complaint_;
  double limit_seconds_;
  std::atomic<const char*> operation_ = nullptr;
  std::atomic<unsigned> waits_begun_ = 0;

  std::mutex mutex_;  // guards the rest
  std::condition_variable wake_;
  bool stopping_ = false;
  int rank_ = 0;
  std::vector<std::string> hosts_;
  std::filesystem::path folder_;
  std::thread thread_;
};

}  // namespace nep
