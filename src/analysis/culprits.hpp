#pragma once

#include "src/base/best_few.hpp"
#include "src/base/findings.hpp"
#include "src/data/frame.hpp"
#include "src/parallel/world.hpp"

namespace nep {

inline constexpr std::string_view virial_convention =
    "`virial` is in eV and positive under compression; `stress` is -virial / volume, in eV/A^3 "
    "unless --stress-unit says otherwise";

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
