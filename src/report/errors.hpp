#pragma once

#include <cmath>
#include <string>

#include "src/data/frame.hpp"
#include "src/engine/prepared_frame.hpp"

namespace nep {

// Only doubles here, so that ranks can sum them.
struct ErrorSum {
  double count = 0, absolute = 0, squares = 0;

  void add(double error) {
    count += 1;
    absolute += std::abs(error);
    squares += error * error;
  }
  double rmse() const { return std::sqrt(squares / count); }
  double mae() const { return absolute / count; }
};

struct Errors {
  double frames = 0, atoms = 0;
  ErrorSum energy;  // eV/atom
  ErrorSum force;   // eV/angstrom, by component
  ErrorSum virial;  // eV/atom, by component
  ErrorSum stress;  // GPa, by component

  void add(const Frame& frame, const Prediction& prediction);
};

void log_errors(const std::string& title, const Errors& errors);

}  // namespace nep
