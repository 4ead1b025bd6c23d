#include "src/analysis/errors.hpp"

#include "src/base/log.hpp"

namespace nep {

ErrorSum& ErrorSum::operator+=(const ErrorSum& other) {
  count += other.count;
  absolute += other.absolute;
  squares += other.squares;
  labels += other.labels;
  label_squares += other.label_squares;
  prediction_squares += other.prediction_squares;
  return *this;
}

double ErrorSum::cosine() const {
  const double products = (label_squares + prediction_squares - squares) / 2;
  return products / std::sqrt(label_squares * prediction_squares);
}

double ErrorSum::label_factor() const {
  return std::copysign(std::sqrt(label_squares / prediction_squares), cosine());
}

void Errors::add(const Frame& frame, const Prediction& prediction) {
  frames += 1;
  atoms += frame.atoms();
  for_each_label(frame, prediction,
                 [&](int kind, double label, double predicted) { of[kind].add(label, predicted); });
}

Errors& Errors::operator+=(const Errors& other) {
  frames += other.frames;
  atoms += other.atoms;
  for (int kind = 0; kind < target::count; ++kind) {
    of[kind] += other.of[kind];
  }
  return *this;
}

void log_errors(const std::string& title, const Errors& errors) {
  log::info("{}: {:.0f} frames, {:.0f} atoms", title, errors.frames, errors.atoms);
  for (int kind = 0; kind < target::count; ++kind) {
    const Target& shown = targets[kind];
    if (const ErrorSum& sum = errors.of[kind]; sum.count > 0) {
      log::info("  {:<7} RMSE {:9.3f}   MAE {:9.3f}  {}", shown.name,
                shown.error_factor * sum.rmse(), shown.error_factor * sum.mae(), shown.error_unit);
    }
  }
}

}  // namespace nep
