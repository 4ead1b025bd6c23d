// The quantities that a model is fitted to or judged by. Loss weights, counts, errors, plots and
// the .out files all follow this table.
#pragma once

#include <cmath>
#include <span>

#include "kernels/math/loss.hpp"
#include "src/data/frame.hpp"

namespace nep {

using ByTarget = std::array<double, target::count>;

struct Target {
  using Values = std::span<const double>;
  // How a .out file prints it: with every digit of a double or of a float, or to 1e-8.
  enum class Digits { double_precision, single_precision, fixed };

  const char* name;
  const char* unit;
  const char* error_unit;  // for people, who read errors in meV
  double error_factor;
  const char* weight_keyword;  // of nep.in; null if the target is only reported

  Values (*labels)(const Frame&);  // empty if the frame has none
  Values (*predicted)(const Prediction&);
  double (*divisor)(const Frame&);             // brings both to `unit`
  bool (*is_ignored)(const Frame&) = nullptr;  // a label that is printed, but never compared

  int row_width;  // predicted values in a row of its .out file
  Digits digits;
  double missing;  // printed for a label that is not there, as GPUMD or TorchNEP prints it

  bool is_fitted() const { return weight_keyword != nullptr; }
  Values counted_labels(const Frame& frame) const {
    return is_ignored != nullptr && is_ignored(frame) ? Values{} : labels(frame);
  }
};

// In the order of target::Index.
extern const std::array<Target, target::count> targets;

// Calls visit(target, label, prediction) for each number that the frame has a label for.
template <class Visit>
void for_each_label(const Frame& frame, const Prediction& prediction, Visit visit) {
  for (int kind = 0; kind < target::count; ++kind) {
    const Target::Values labels = targets[kind].counted_labels(frame);
    const Target::Values predicted = targets[kind].predicted(prediction);
    NEP_ASSERT(labels.empty() || labels.size() == predicted.size());
    const double factor = 1 / targets[kind].divisor(frame);
    for (std::size_t i = 0; i < labels.size(); ++i) {
      visit(kind, labels[i] * factor, predicted[i] * factor);
    }
  }
}

}  // namespace nep
