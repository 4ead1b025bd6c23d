#pragma once

#include <functional>

#include "src/base/stopwatch.hpp"
#include "src/train/train_state.hpp"

namespace nep {

// A bar on a terminal, and plain lines at a modest pace everywhere.
class ProgressBar {
 public:
  explicit ProgressBar(double fraction_at_start)
      : start_(fraction_at_start), logged_fraction_(start_) {}

  // `line` is called only when a line is due, and the time left is added to it.
  void update(double fraction_done, const std::function<std::string()>& line);

 private:
  double start_, logged_fraction_;
  Stopwatch running_, since_line_, since_bar_;
};

// That of training.
class Progress {
 public:
  Progress(int epochs, double fraction_at_start, bool has_test)
      : epochs_(epochs), has_test_(has_test), bar_(fraction_at_start) {}

  void update(double fraction_done, const std::vector<EpochRecord>& records);

 private:
  int epochs_;
  bool has_test_;
  ProgressBar bar_;
};

}  // namespace nep
