#include "src/output/progress.hpp"

#include "src/base/log.hpp"
#include "src/base/text.hpp"

namespace nep {

void ProgressBar::update(double fraction_done, const std::function<std::string()>& line) {
  constexpr int bar_width = 30;
  constexpr double lines_in_a_run = 10;
  constexpr double longest_silence = 60;  // seconds
  const bool line_due =
      int(fraction_done * lines_in_a_run) > int(logged_fraction_ * lines_in_a_run) ||
      since_line_.seconds() > longest_silence;
  if (fraction_done <= start_ || (!line_due && since_bar_.seconds() < 0.1)) {
    return;
  }
  const std::string left =
      format_duration(running_.seconds() * (1 - fraction_done) / (fraction_done - start_));
  if (line_due) {
    log::info("{}  {} left", line(), left);
    logged_fraction_ = fraction_done;
    since_line_ = {};
  }
  log::show_status(fmt::format("[{:<{}}] {:3.0f}%  {} left",
                               std::string(std::size_t(fraction_done * bar_width), '#'), bar_width,
                               100 * fraction_done, left));
  since_bar_ = {};
}

void Progress::update(double fraction_done, const std::vector<EpochRecord>& records) {
  bar_.update(fraction_done, [&] {
    std::string errors;
    for (int set = 0; !records.empty() && set < (has_test_ ? 2 : 1); ++set) {
      const auto& rmse = set == 0 ? records.back().training_rmse : records.back().test_rmse;
      errors += fmt::format("  {} E {:7.2f} F {:7.1f} V {:7.2f}", set == 0 ? "train" : "test",
                            1000 * rmse[0], 1000 * rmse[1], 1000 * rmse[2]);
    }
    return fmt::format("epoch {:{}}/{}{}", records.size(), std::to_string(epochs_).size(), epochs_,
                       errors);
  });
}

}  // namespace nep
