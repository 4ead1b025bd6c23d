#pragma once

#include <cmath>

#include "src/base/best_few.hpp"
#include "src/base/findings.hpp"
#include "src/data/frame.hpp"
#include "src/parallel/world.hpp"

namespace nep {

// A frame of so few atoms may have any energy and any forces, as a dimer has along its curve.
inline constexpr int largest_cluster = 4;

// No model and no other calculation is off by so much. A rydberg is 13.6 eV.
inline bool is_another_unit(double factor) {
  return std::abs(factor) > 8 || std::abs(factor) < 0.125;
}

inline constexpr std::string_view force_convention =
    "Energies are in eV, and forces are minus their gradient, in eV/A";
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
