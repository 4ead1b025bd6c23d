// What the checks of the data and of a model tell the user.
#pragma once

#include "src/base/best_few.hpp"
#include "src/base/log.hpp"
#include "src/comm/world.hpp"

namespace nep {

struct Finding {
  log::Level level;  // a warning if something is probably wrong
  std::string text;
};
using Findings = std::vector<Finding>;

inline constexpr std::string_view virial_convention =
    "`virial` is in eV and positive under compression; `stress` is -virial / volume, in eV/A^3 "
    "unless --stress-unit says otherwise";

void log_findings(const Findings& findings);

// A frame by its number in its file, from 1, and the line of its atom count.
struct FrameId {
  std::int64_t number = 0, line = 0;

  std::string text() const { return fmt::format("frame {} (line {})", number, line); }
};

// The frames of one file that one check has caught.
class Culprits {
 public:
  struct Culprit {
    FrameId frame;
    double size;  // of the fault; the largest are named first
    FrameId other{};

    bool operator<(const Culprit& rival) const {
      return size != rival.size ? size > rival.size : frame.number < rival.frame.number;
    }
  };
  using Detail = std::function<std::string(const Culprit&)>;

  void add(const Culprit& culprit) {
    ++count_;
    worst_.add(culprit);
  }
  void join(const World& world);
  // Adds "FILE: FAULT in 3 frames: frame 7 (line 61), DETAIL; ...", if there are any.
  void report(log::Level level, const std::string& file, const std::string& fault,
              const Detail& detail, Findings& findings) const;

 private:
  std::int64_t count_ = 0;
  BestFew<Culprit> worst_{5};
};

}  // namespace nep
