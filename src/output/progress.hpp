#pragma once

#include "src/base/stopwatch.hpp"
#include "src/train/train_state.hpp"

namespace nep {

// A bar on a terminal, and plain lines at a modest pace everywhere.
class Progress {
 public:
  Progress(int epochs, double fraction_at_start, bool has_test)
      : epochs_(epochs), start_(fraction_at_start), logged_fraction_(start_), has_test_(has_test) {}

  void update(double fraction_done, const std::vector<EpochRecord>& records);

 private:
  int epochs_;
  double start_, logged_fraction_;
  bool has_test_;
  Stopwatch running_, since_line_, since_bar_;
};

}  // namespace nep
