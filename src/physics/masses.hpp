#pragma once

namespace nep {

// The standard atomic weight, or else the mass of the longest-lived isotope, in daltons.
double atomic_mass(int atomic_number);

}  // namespace nep
