#pragma once

#include <cmath>
#include <string>

#include "src/data/targets.hpp"

namespace nep {

// Labels beside predictions. Only doubles here and below, so that ranks can sum them.
struct ErrorSum {
  double count = 0, absolute = 0, squares = 0;  // of the errors
  double labels = 0, label_squares = 0, prediction_squares = 0;

  void add(double label, double prediction) {
    count += 1;
    absolute += std::abs(prediction - label);
    squares += (prediction - label) * (prediction - label);
    labels += label;
    label_squares += label * label;
    prediction_squares += prediction * prediction;
  }
  ErrorSum& operator+=(const ErrorSum& other);

  double rmse() const { return std::sqrt(squares / count); }
  double mae() const { return absolute / count; }
  double r_squared() const { return 1 - squares / (label_squares - labels * labels / count); }
  // These take the values as they are, without their means off.
  double cosine() const;
  double label_factor() const;  // how many times the predictions the labels are, with the sign
};

struct Errors {
  double frames = 0, atoms = 0;
  std::array<ErrorSum, target::count> of{};

  void add(const Frame& frame, const Prediction& prediction);
  Errors& operator+=(const Errors& other);
};

void log_errors(const std::string& title, const Errors& errors);

}  // namespace nep
