#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "src/base/elements.hpp"
#include "src/base/error.hpp"

namespace nep {

using Vector = std::array<double, 3>;

inline constexpr double gpa_per_ev_per_cubic_angstrom = 160.21766208;

// Which of a run's files a frame came from.
enum class Source : std::uint8_t { training, test, replay };

// A frame by its number in its file, from 1, and the line of its atom count.
struct FrameId {
  std::int64_t number = 0, line = 0;

  std::string text() const { return fmt::format("frame {} (line {})", number, line); }
};

// The part of a frame that has a fixed size.
struct FrameHeader {
  std::int64_t number = 0;         // in its file, from 1
  std::int64_t line = 0;           // of the atom count
  std::array<Vector, 3> cell{};    // rows a, b and c in angstrom; zeros for a molecule
  double energy = 0;               // eV
  std::array<double, 6> virial{};  // eV: xx yy zz xy yz zx, positive under compression
  float weight = 1;                // multiplies every error of the frame
  float energy_weight = 1;         // multiplies its squared energy error
  std::array<bool, 3> periodic{};
  // The file says that a direction is not periodic, and the user has not said whether to obey.
  bool periodicity_in_doubt = false;
  bool has_energy = false;
  bool has_virial = false;
  bool labelled_by_model = false;  // it says labelled_by=NEP, as nep_predict writes
  bool is_unusual = false;         // among the training frames, as FrameLabel has it
  Source source = Source::training;

  double volume() const;
  // GPa/eV; 0 for a molecule, which has no stress.
  double stress_per_virial() const {
    return volume() > 0 ? gpa_per_ev_per_cubic_angstrom / volume() : 0;
  }
  bool counts_energy() const { return has_energy && energy_weight > 0; }
};

struct Frame : FrameHeader {
  std::vector<std::uint8_t> elements;  // atomic numbers
  std::vector<Vector> positions;       // angstrom
  std::vector<Vector> forces;          // eV/angstrom; empty without that label

  std::string config_type;  // does not travel between ranks

  int atoms() const { return int(elements.size()); }
  Place header_place(std::string_view file) const { return {file, line + 1, number}; }
  std::int64_t atom_line(int atom) const { return line + 2 + atom; }
  ElementSet element_set() const;
  double mean_of(const ByElement& values) const;  // over the atoms
  std::size_t bytes() const;

  // The same for frames that agree in cell, elements and positions to about 1e-4 angstrom, in
  // any order of the atoms.
  std::uint64_t geometry_hash() const;
  std::uint64_t atom_hash(int atom) const;  // one atom's part in that
  // Of everything that training reads, and the frame's number.
  std::uint64_t content_hash() const;
};

struct Prediction {
  double energy = 0;               // eV
  std::array<double, 6> virial{};  // eV
  std::vector<Vector> forces;      // eV/angstrom
  std::vector<float> descriptors;  // the network's inputs, [atom][descriptor]; on request
};

// For the way between ranks.
void pack_frame(const Frame& frame, std::string& bytes);
Frame unpack_frame(std::string_view& bytes);

}  // namespace nep
