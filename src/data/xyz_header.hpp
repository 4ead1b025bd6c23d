// What the comment line of a frame means: the cell, the labels and the columns.
#pragma once

#include <optional>

#include "src/data/frame.hpp"
#include "src/data/key_values.hpp"
#include "src/data/xyz_options.hpp"

namespace nep {

inline constexpr double max_length = 1e8;  // of a coordinate or a cell edge, angstrom
inline constexpr double max_label = 1e15;

// Reads a finite number of at most `limit` in size, or says what is wrong with it.
double checked_real(std::string_view word, std::string_view what, double limit, const Place& place);

class HeaderReader {
 public:
  HeaderReader(const XyzOptions& options, XyzTally& tally) : options_(options), tally_(tally) {}

  void read(std::string_view line, const Place& place, int atoms, Frame& frame);

  // These describe the frame that was read last.
  std::string_view properties() const { return properties_; }
  bool virial_is_from_stress() const { return from_stress_; }

 private:
  using Tensor = std::array<double, 6>;

  const std::string_view* find(std::string_view key) const;
  std::vector<double> numbers(std::string_view key, double limit) const;
  std::optional<double> scalar(std::string_view key) const;
  std::optional<Tensor> tensor(std::string_view key, bool voigt_allowed) const;
  std::optional<Tensor> virial_of_stress(std::string_view key, const FrameHeader& frame) const;
  std::optional<Tensor> virial(std::string_view virial_key, std::string_view stress_key, int atoms,
                               const FrameHeader& frame);
  std::optional<std::array<bool, 3>> pbc() const;
  void read_cell(FrameHeader& frame) const;
  void read_energy(FrameHeader& frame);
  void read_virial(int atoms, FrameHeader& frame);
  void read_weights(FrameHeader& frame) const;

  const XyzOptions& options_;
  XyzTally& tally_;
  std::vector<KeyValue> pairs_;
  Place place_;
  std::string_view properties_;
  bool from_stress_ = false;
};

}  // namespace nep
