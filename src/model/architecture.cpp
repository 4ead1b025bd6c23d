#include "src/model/architecture.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "src/base/elements.hpp"
#include "src/base/error.hpp"

namespace nep {
namespace {

int table_row(int types, int t, int u) {
  const auto [low, high] = std::minmax(t, u);
  return low * types - low * (low - 1) / 2 + high - low;
}

}  // namespace

int Architecture::type_of(int element) const {
  const auto found = std::ranges::find(elements, element);
  return found == elements.end() ? -1 : int(found - elements.begin());
}

int Architecture::angular_descriptors() const {
  return angular.functions * (l_max + std::popcount(extras));
}

Shape Architecture::shape() const {
  return {types(), radial, angular, l_max, extras, radial.functions + angular_descriptors(),
          neurons};
}

ByElement Architecture::by_element(const std::vector<double>& by_type) const {
  NEP_ASSERT(std::ssize(by_type) == types());
  ByElement values{};
  for (int t = 0; t < types(); ++t) {
    values[elements[t]] = by_type[t];
  }
  return values;
}

std::string Architecture::pair_name(int t, int u) const {
  return fmt::format("{}-{}", element_symbol(elements[t]), element_symbol(elements[u]));
}

Cutoff Architecture::pair_cutoff(int t, int u) const {
  return {(cutoffs[t].radial + cutoffs[u].radial) / 2,
          (cutoffs[t].angular + cutoffs[u].angular) / 2};
}

ZblPair Architecture::zbl_pair(int t, int u) const {
  NEP_ASSERT(zbl.has_value());
  Zbl::Row row{zbl->inner, zbl->outer, 0.18175, 3.1998,  0.50986,
               0.94229,    0.28022,    0.4029,  0.02817, 0.20162};
  if (!zbl->table.empty()) {
    row = zbl->table[table_row(types(), t, u)];
  } else if (zbl->typewise_factor) {
    row[0] = 0;
    row[1] = std::min(zbl->outer,
                      *zbl->typewise_factor * (zbl_radius(elements[t]) + zbl_radius(elements[u])));
  }
  ZblPair pair{row[0],
               row[1],
               {},
               14.399645 * elements[t] * elements[u],
               2.134563 * (std::pow(elements[t], 0.23) + std::pow(elements[u], 0.23))};
  std::copy(row.begin() + 2, row.end(), pair.screening);
  return pair;
}

Architecture Architecture::for_elements(const std::vector<int>& wanted) const {
  Architecture result = *this;
  result.elements = wanted;
  result.cutoffs.clear();
  for (const int element : wanted) {
    result.cutoffs.push_back(cutoffs[std::max(0, type_of(element))]);
  }
  if (zbl && !zbl->table.empty()) {
    result.zbl->table.clear();
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      for (std::size_t j = i; j < wanted.size(); ++j) {
        if (type_of(wanted[j]) < 0) {
          fail("the model's ZBL table has no entry for {}", element_symbol(wanted[j]));
        }
        result.zbl->table.push_back(
            zbl->table[table_row(types(), type_of(wanted[i]), type_of(wanted[j]))]);
      }
    }
  }
  return result;
}

std::string Architecture::cutoff_values() const {
  const bool all_equal = std::ranges::count(cutoffs, cutoffs[0]) == types();
  std::string text;
  for (int t = 0; t < (all_equal ? 1 : types()); ++t) {
    text += fmt::format("{}{} {}", t > 0 ? " " : "", cutoffs[t].radial, cutoffs[t].angular);
  }
  return text;
}

std::string Architecture::l_max_values() const {
  // Readers of every age take "2" for q222, but it makes NEP_CPU ignore the last four flags.
  if (extras >> 2U == 0) {
    return fmt::format("{} {} {}", l_max, 2 * (extras & 1U), extras >> 1U);
  }
  std::string text = std::to_string(l_max);
  for (int i = 0; i < extra_invariant_count; ++i) {
    text += fmt::format(" {}", extras >> i & 1U);
  }
  return text;
}

std::string Architecture::zbl_values() const {
  if (!zbl) {
    return "";
  }
  return fmt::format("{} {}", zbl->inner, zbl->outer) +
         (zbl->typewise_factor ? fmt::format(" {}", *zbl->typewise_factor) : "");
}

std::optional<Objection> Architecture::md_objection() const {
  if (angular.functions - 1 > md_limit::angular_n_max) {
    return Objection{"n_max",
                     fmt::format("the angular n_max is {}; GPUMD and NEP_CPU hold at most {}",
                                 angular.functions - 1, md_limit::angular_n_max)};
  }
  if (angular_descriptors() > md_limit::angular_descriptors ||
      shape().descriptors > md_limit::descriptors) {
    constexpr int default_functions = 7;
    return Objection{
        std::max(radial.functions, angular.functions) > default_functions ? "n_max" : "l_max",
        fmt::format("the model has {} descriptors, {} of them angular; GPUMD and NEP_CPU hold {} "
                    "and {}. Lower n_max or l_max",
                    shape().descriptors, angular_descriptors(), md_limit::descriptors,
                    md_limit::angular_descriptors)};
  }
  if (zbl && !zbl->table.empty() && types() > md_limit::types_with_zbl_table) {
    return Objection{"zbl", fmt::format("GPUMD and NEP_CPU hold a ZBL table for at most {} types",
                                        md_limit::types_with_zbl_table)};
  }
  for (int t = 0; zbl && t < types(); ++t) {
    for (int u = t; u < types(); ++u) {
      if (zbl_pair(t, u).outer > pair_cutoff(t, u).angular) {
        return Objection{
            "zbl", fmt::format("ZBL reaches {} A for {}, but GPUMD and NEP_CPU evaluate it only "
                               "within the angular cutoff of {} A",
                               zbl_pair(t, u).outer, pair_name(t, u), pair_cutoff(t, u).angular)};
      }
    }
  }
  return std::nullopt;
}

std::optional<Objection> Architecture::format1_objection() const {
  const auto needs = [](const char* keyword, const char* range) {
    return Objection{keyword, fmt::format("GPUMD's format 1 needs {}", range)};
  };
  if (radial.functions - 1 > 15 || angular.functions - 1 > 12) {
    return needs("n_max", "an n_max of at most 15 12");
  }
  if (angular.basis - 1 > 12) {
    return needs("basis_size", "an angular basis_size of at most 12");
  }
  if (l_max < 2) {
    return needs("l_max", "an l_max of at least 2");
  }
  if (std::ranges::min(cutoffs, {}, &Cutoff::angular).angular < 3) {
    return needs("cutoff", "an angular cutoff of at least 3 A");
  }
  return md_objection();
}

std::optional<std::string> extras_objection(int l_max, unsigned extras) {
  for (int i = 0; i < extra_invariant_count; ++i) {
    if ((extras >> i & 1U) != 0 && extra_invariant(i).c > l_max) {
      return fmt::format("{} needs an l_max of at least {}", extra_invariant(i).name,
                         extra_invariant(i).c);
    }
  }
  return std::nullopt;
}

}  // namespace nep
