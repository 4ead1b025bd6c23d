#pragma once

#include <array>
#include <bitset>
#include <string>
#include <string_view>
#include <vector>

namespace nep {

inline constexpr int element_count = 94;  // H to Pu, as in GPUMD

using ElementSet = std::bitset<element_count + 1>;  // by atomic number

using ByElement = std::array<double, element_count + 1>;  // likewise

// 0 if the symbol is not that of a supported element. Case matters.
int atomic_number(std::string_view symbol);
std::string_view element_symbol(int atomic_number);
std::string element_list(const std::vector<int>& atomic_numbers);
ElementSet element_set(const std::vector<int>& atomic_numbers);

// 4/3 of Pyykkö's covalent radius, in angstrom.
double zbl_radius(int atomic_number);
inline double covalent_radius(int atomic_number) { return 0.75 * zbl_radius(atomic_number); }

}  // namespace nep
