#include "src/base/elements.hpp"

#include <array>
#include <cstdint>

namespace nep {
namespace {

struct Element {
  std::string_view symbol;
  double zbl_radius;
};

constexpr std::array<Element, element_count> elements{
    {{"H", 0.426667}, {"He", 0.613333}, {"Li", 1.6},     {"Be", 1.25333}, {"B", 1.02667},
     {"C", 1.0},      {"N", 0.946667},  {"O", 0.84},     {"F", 0.853333}, {"Ne", 0.893333},
     {"Na", 1.86667}, {"Mg", 1.66667},  {"Al", 1.50667}, {"Si", 1.38667}, {"P", 1.46667},
     {"S", 1.36},     {"Cl", 1.32},     {"Ar", 1.28},    {"K", 2.34667},  {"Ca", 2.05333},
     {"Sc", 1.77333}, {"Ti", 1.62667},  {"V", 1.61333},  {"Cr", 1.46667}, {"Mn", 1.42667},
     {"Fe", 1.38667}, {"Co", 1.33333},  {"Ni", 1.32},    {"Cu", 1.34667}, {"Zn", 1.45333},
     {"Ga", 1.49333}, {"Ge", 1.45333},  {"As", 1.53333}, {"Se", 1.46667}, {"Br", 1.52},
     {"Kr", 1.56},    {"Rb", 2.52},     {"Sr", 2.22667}, {"Y", 1.96},     {"Zr", 1.85333},
     {"Nb", 1.76},    {"Mo", 1.65333},  {"Tc", 1.53333}, {"Ru", 1.50667}, {"Rh", 1.50667},
     {"Pd", 1.44},    {"Ag", 1.53333},  {"Cd", 1.64},    {"In", 1.70667}, {"Sn", 1.68},
     {"Sb", 1.68},    {"Te", 1.64},     {"I", 1.76},     {"Xe", 1.74667}, {"Cs", 2.78667},
     {"Ba", 2.34667}, {"La", 2.16},     {"Ce", 1.96},    {"Pr", 2.10667}, {"Nd", 2.09333},
     {"Pm", 2.08},    {"Sm", 2.06667},  {"Eu", 2.01333}, {"Gd", 2.02667}, {"Tb", 2.01333},
     {"Dy", 2.0},     {"Ho", 1.98667},  {"Er", 1.98667}, {"Tm", 1.97333}, {"Yb", 2.04},
     {"Lu", 1.94667}, {"Hf", 1.82667},  {"Ta", 1.74667}, {"W", 1.64},     {"Re", 1.57333},
     {"Os", 1.54667}, {"Ir", 1.48},     {"Pt", 1.49333}, {"Au", 1.50667}, {"Hg", 1.76},
     {"Tl", 1.73333}, {"Pb", 1.73333},  {"Bi", 1.81333}, {"Po", 1.74667}, {"At", 1.84},
     {"Rn", 1.89333}, {"Fr", 2.68},     {"Ra", 2.41333}, {"Ac", 2.22667}, {"Th", 2.10667},
     {"Pa", 2.02667}, {"U", 2.04},      {"Np", 2.05333}, {"Pu", 2.06667}}};

}  // namespace

int atomic_number(std::string_view symbol) {
  // By the low five bits of each letter, since this runs for every atom of a file.
  constexpr auto key_of = [](std::string_view s) {
    return (s[0] & 31) * 32 + (s.size() > 1 ? s[1] & 31 : 0);
  };
  static constexpr auto by_key = [=] {
    std::array<std::uint8_t, 1024> table{};
    for (int z = 1; z <= element_count; ++z) {
      table[key_of(elements[z - 1].symbol)] = z;
    }
    return table;
  }();
  const int z = symbol.empty() ? 0 : by_key[key_of(symbol)];
  if (z == 0) {
    return 0;
  }
  const std::string_view known = elements[z - 1].symbol;
  return known.size() == symbol.size() && known[0] == symbol[0] && known.back() == symbol.back()
             ? z
             : 0;
}

std::string_view element_symbol(int atomic_number) { return elements.at(atomic_number - 1).symbol; }

std::string element_list(const std::vector<int>& atomic_numbers) {
  std::string list;
  for (const int z : atomic_numbers) {
    list.append(list.empty() ? "" : " ").append(element_symbol(z));
  }
  return list;
}

ElementSet element_set(const std::vector<int>& atomic_numbers) {
  ElementSet set;
  for (const int z : atomic_numbers) {
    set.set(z);
  }
  return set;
}

double zbl_radius(int atomic_number) { return elements.at(atomic_number - 1).zbl_radius; }

}  // namespace nep
