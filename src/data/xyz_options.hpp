#pragma once

#include <string>

#include "src/base/elements.hpp"

namespace nep {

enum class Periodicity { unstated, always, file };
enum class StressUnit { unstated, ev_per_cubic_angstrom, gpa, vasp_kbar };

// How to read extended XYZ.
struct XyzOptions {
  // Empty keys mean the usual names, or else MACE's REF_ names.
  std::string energy_key, force_key, virial_key;
  Periodicity periodicity = Periodicity::unstated;
  StressUnit stress_unit = StressUnit::unstated;
  bool labels_required = false;  // for training, which also reads the weights
  bool geometry_only = false;    // labels are not even looked at
  ElementSet elements = ElementSet().set();
  std::string elements_origin;  // completes "Se is not in ..."
};

// What a reader noticed that the user should hear of. Doubles, so that ranks can sum them.
struct XyzTally {
  double frames = 0;
  double with_virial = 0;
  double with_only_ref_keys = 0;
  double with_other_ref_values = 0;
  double with_asymmetric_virial = 0;
  double with_other_stress = 0;  // than their virial gives
  double cut_line = 0;           // the file's last, if it seems to end inside a number
  // Over the frames whose virial comes from a stress of unstated unit:
  double with_stress = 0;
  double virial_sizes = 0;  // sum of each frame's RMS virial, eV/atom
  double force_sizes = 0;   // sum of each frame's RMS force, eV/angstrom
};

}  // namespace nep
