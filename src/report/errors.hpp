#pragma once

#include <cmath>
#include <string>

#include "src/data/frame.hpp"
#include "src/engine/prepared_frame.hpp"

namespace nep {

// Energies and virials are per atom, and the others by component.
namespace quantity {
enum Index { energy, force, virial, stress, count };
}

struct QuantityName {
  const char* name;
  const char* unit;
  const char* error_unit;  // for people, who read errors in meV
  double error_factor;
};
inline constexpr std::array<QuantityName, quantity::count> quantity_names{
    {{"energy", "eV/atom", "meV/atom", 1000},
     {"force", "eV/A", "meV/A", 1000},
     {"virial", "eV/atom", "meV/atom", 1000},
     {"stress", "GPa", "GPa", 1}}};

// Calls visit(quantity, label, prediction) for each number that the frame has a label for.
template <class Visit>
void for_each_label(const Frame& frame, const Prediction& prediction, Visit visit) {
  const double per_atom = 1.0 / frame.atoms();
  if (frame.counts_energy()) {
    visit(quantity::energy, frame.energy * per_atom, prediction.energy * per_atom);
  }
  for (std::size_t i = 0; i < frame.forces.size(); ++i) {
    for (int axis = 0; axis < 3; ++axis) {
      visit(quantity::force, frame.forces[i][axis], prediction.forces[i][axis]);
    }
  }
  const double to_stress = frame.stress_per_virial();
  for (int i = 0; frame.has_virial && i < virial_size; ++i) {
    visit(quantity::virial, frame.virial[i] * per_atom, prediction.virial[i] * per_atom);
    if (to_stress > 0) {
      visit(quantity::stress, frame.virial[i] * to_stress, prediction.virial[i] * to_stress);
    }
  }
}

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
  std::array<ErrorSum, quantity::count> of{};

  void add(const Frame& frame, const Prediction& prediction);
  Errors& operator+=(const Errors& other);
};

void log_errors(const std::string& title, const Errors& errors);

}  // namespace nep
