#include "src/model/nep_txt_header.hpp"

#include <algorithm>
#include <cmath>

#include "src/base/elements.hpp"
#include "src/base/text.hpp"

namespace nep {
namespace {

constexpr int max_neurons_read = 1000;
constexpr double any_number = -1e30;  // as a lower bound

// `line` holds the model's `name`.
void refuse_other_kinds(const KeywordLine& line, const std::string& name) {
  for (const auto& [part, kind] : {std::pair{"dipole", "dipole"},
                                   {"polarizability", "polarizability"},
                                   {"temperature", "temperature"},
                                   {"charge", "charge"},
                                   {"qnep", "charge"},
                                   {"vdw", "vdw"},
                                   {"spin", "spin"}}) {
    if (name.find(part) != std::string::npos) {
      line.fail("{} is a {} model; only plain potentials are supported", quote(name), kind);
    }
  }
}

NepFormat read_format(NepTxtRecords& records) {
  const KeywordLine& first = records.first_line();
  std::string_view name = first.keyword();
  refuse_other_kinds(first, first.keyword());
  if (const std::optional<KeywordLine> version = records.take_optional_field("format_version")) {
    if (version->single().word() != "1" || name != "nep") {
      version->fail("only format_version 1 is supported, in a file that starts with `nep`");
    }
    const KeywordLine model = records.take_field("model");
    const std::string kind = lower_case(model.single().word());
    refuse_other_kinds(model, kind);
    if (kind != "nep") {
      model.fail("the model {} is not supported; a plain potential is `model nep`", quote(kind));
    }
    return NepFormat::format1;
  }
  name.remove_suffix(name.ends_with("_zbl") ? 4 : 0);
  for (const auto& [known, format] : {std::pair{"nep", NepFormat::nep2},
                                      {"nep3", NepFormat::nep3},
                                      {"nep4", NepFormat::nep4},
                                      {"nep5", NepFormat::nep5}}) {
    if (name == known) {
      return format;
    }
  }
  first.fail("{} is not supported; the kinds are nep, nep3, nep4 and nep5, each also with _zbl",
             quote(first.keyword()));
}

Zbl zbl_of(const KeywordLine& line) {
  line.expect(2, 3);
  Zbl zbl;
  zbl.inner = line.real(0, 0, max_cutoff);
  zbl.outer = line.real(1, zbl.inner, max_cutoff);
  if (line.count() == 3) {
    zbl.typewise_factor = line.positive(2);
  }
  return zbl;
}

// A pair's cutoff was the lesser of the plain one and a factor times the sum of its radii. That
// is a cutoff for each type, unless the plain one caps some pairs and not others.
void apply_typewise_cutoffs(const KeywordLine& line, const Cutoff& factors, Architecture& a) {
  const Cutoff plain = a.cutoffs[0];
  const auto old_cutoff = [&](int t, int u) {
    const double radii = zbl_radius(a.elements[t]) + zbl_radius(a.elements[u]);
    return Cutoff{std::min(plain.radial, factors.radial * radii),
                  std::min(plain.angular, factors.angular * radii)};
  };
  for (int t = 0; t < a.types(); ++t) {
    a.cutoffs[t] = old_cutoff(t, t);
    for (int u = 0; u <= t; ++u) {
      const Cutoff old = old_cutoff(t, u);
      const Cutoff mean = a.pair_cutoff(t, u);
      if (std::abs(old.radial - mean.radial) + std::abs(old.angular - mean.angular) > 1e-9 ||
          old.angular > old.radial || old.angular < min_cutoff) {
        line.fail(
            "the model was trained with use_typewise_cutoff, which GPUMD has removed too. Its "
            "cutoffs for {} cannot be put as a cutoff for each type; run it with GPUMD 4.6",
            a.pair_name(t, u));
      }
    }
  }
}

// The old use_typewise_cutoff_zbl switched off from half of a pair's outer radius, where today's
// starts at 0. Only a table can say that.
void apply_old_typewise_zbl(double factor, Architecture& a) {
  a.zbl->typewise_factor = factor;
  Zbl as_table;
  for (int t = 0; t < a.types(); ++t) {
    for (int u = t; u < a.types(); ++u) {
      const ZblPair pair = a.zbl_pair(t, u);
      Zbl::Row& row = as_table.table.emplace_back(Zbl::Row{pair.outer / 2, pair.outer});
      std::ranges::copy(pair.screening, row.begin() + 2);
    }
  }
  a.zbl = as_table;
}

void read_cutoff_line(const KeywordLine& line, NepTxtHeader& header) {
  Architecture& a = header.architecture;
  const bool lacks_counts = line.count() == 2;  // before GPUMD 3.4
  const bool has_factors = line.count() == 7;   // from GPUMD 3.9.5 to 4.6; negative if off
  if (!lacks_counts && !has_factors && line.count() != 4 && line.count() != 2 * a.types() + 2) {
    line.fail("cutoff needs one pair of cutoffs, or one for each type, and two counts");
  }
  const int pairs = lacks_counts || has_factors ? 1 : line.count() / 2 - 1;
  a.cutoffs = line.cutoffs(pairs, a.types());
  if (!lacks_counts) {
    header.neighbours = {line.integer(2 * pairs, 0), line.integer(2 * pairs + 1, 0)};
  }
  if (has_factors && line.real(4, any_number) > 0) {
    apply_typewise_cutoffs(line, {line.positive(4), line.positive(5)}, a);
  }
  if (has_factors && line.real(6, any_number) > 0 && a.zbl && !header.zbl_table_follows) {
    apply_old_typewise_zbl(line.positive(6), a);
  }
}

void read_expansions(NepTxtRecords& records, NepFormat format, Architecture& a) {
  const KeywordLine n_max = records.take_field("n_max");
  std::tie(a.radial.functions, a.angular.functions) = n_max.counts(max_functions);
  if (format != NepFormat::nep2) {
    std::tie(a.radial.basis, a.angular.basis) = records.take_field("basis_size").counts(max_basis);
    return;
  }
  a.radial.basis = a.radial.functions;
  a.angular.basis = a.angular.functions;
  if (std::max(a.radial.basis, a.angular.basis) > max_basis) {
    n_max.fail("a NEP2 model with an n_max above {} is not supported", max_basis - 1);
  }
}

}  // namespace

NepTxtHeader read_header(NepTxtRecords& records) {
  NepTxtHeader header{read_format(records), {}, false, {}, {}};
  Architecture& a = header.architecture;
  const KeywordLine& first = records.first_line();
  if (first.count() == 1 && header.format == NepFormat::nep2) {
    first.fail("this NEP2 model names no elements; add their symbols to this line");
  }
  a.elements = first.elements();
  const std::optional<KeywordLine> zbl =
      header.format == NepFormat::format1 ? records.take_optional_field("zbl")
      : first.keyword().ends_with("_zbl") ? std::optional(records.take_field("zbl"))
                                          : std::nullopt;
  if (zbl) {
    a.zbl = zbl_of(*zbl);
    header.zbl_table_follows = a.zbl->outer == 0;
  }
  read_cutoff_line(records.take_field("cutoff"), header);
  read_expansions(records, header.format, a);
  std::tie(a.l_max, a.extras) = records.take_field("l_max").l_max_and_extras();
  a.neurons = records.take_field("ann").neurons(max_neurons_read);
  header.energy_reference.resize(a.types());
  if (header.format == NepFormat::format1) {
    const KeywordLine line = records.take_field("energy_reference");
    line.expect(a.types(), a.types());
    for (int t = 0; t < a.types(); ++t) {
      header.energy_reference[t] = line.real(t, any_number);
    }
  }
  return header;
}

}  // namespace nep
