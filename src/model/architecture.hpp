#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "kernels/math/zbl.hpp"
#include "kernels/shape.hpp"
#include "src/base/elements.hpp"

namespace nep {

// What GPUMD and NEP_CPU can run.
namespace md_limit {
inline constexpr int descriptors = 103;
inline constexpr int angular_descriptors = 90;
inline constexpr int angular_n_max = 16;
inline constexpr int neurons = 120;
inline constexpr int types_with_zbl_table = 10;
inline constexpr int radial_neighbours = 819;
}  // namespace md_limit

inline constexpr double min_cutoff = 0.5, max_cutoff = 100;  // angstrom

// Why another program could not run a model.
struct Objection {
  const char* keyword;  // of nep.in, that is at fault; the defaults draw no objection
  std::string text;
};

struct Cutoff {
  double radial, angular;  // angstrom

  bool operator==(const Cutoff&) const = default;
};

struct Zbl {
  using Row = std::array<double, 10>;  // inner, outer, and the screening function's eight

  double inner = 0, outer = 0;  // both 0 with a table
  std::optional<double> typewise_factor;
  std::vector<Row> table;  // for the unordered type pairs 00, 01, ... 11, 12, ...

  bool operator==(const Zbl&) const = default;
};

// Everything about a model that training does not change.
struct Architecture {
  std::vector<int> elements;    // atomic numbers, by type
  std::vector<Cutoff> cutoffs;  // by type
  Expansion radial{}, angular{};
  int l_max = 0;
  unsigned extras = 0;  // as in Shape
  int neurons = 0;      // that are trained; nep.txt may add one for the energy offsets
  std::optional<Zbl> zbl;

  int types() const { return int(elements.size()); }
  // -1 if the element is not among the types.
  int type_of(int element) const;
  ByElement by_element(const std::vector<double>& by_type) const;
  int angular_descriptors() const;
  Shape shape() const;
  std::string pair_name(int t, int u) const;  // as in Pb-Te
  Cutoff pair_cutoff(int t, int u) const;
  ZblPair zbl_pair(int t, int u) const;

  // The same model for other elements. New ones take the first type's cutoffs.
  Architecture for_elements(const std::vector<int>& wanted) const;

  // The values of these lines in nep.txt and nep.in.
  std::string cutoff_values() const;
  std::string l_max_values() const;
  std::string zbl_values() const;

  // Why GPUMD and NEP_CPU could not run it, if so.
  std::optional<Objection> md_objection() const;
  // The same for their versions that read only format 1, which have narrower limits.
  std::optional<Objection> format1_objection() const;
};

// Why these flags cannot go with this l_max, if so.
std::optional<std::string> extras_objection(int l_max, unsigned extras);

}  // namespace nep
