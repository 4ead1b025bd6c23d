#include "src/config/model_settings.hpp"

#include <algorithm>

#include "src/base/line_reader.hpp"
#include "src/base/text.hpp"
#include "src/data/xyz_header.hpp"

namespace nep {
namespace {

std::vector<Cutoff> read_cutoffs(const KeywordLine& line, int types) {
  const auto is_count = [&](int i) { return parse_integer(line.word(i)).has_value(); };
  const int last = line.count() - 1;
  if (last >= 3 && is_count(last - 1) && is_count(last) &&
      line.real(last - 1, 0) > 3 * line.real(0, 0)) {
    line.fail("{} {} look like the neighbour counts of a nep.txt; give only the cutoffs",
              line.word(last - 1), line.word(last));
  }
  if (line.count() != 2 && line.count() != 2 * types) {
    line.fail("cutoff needs a radial and an angular value, or that pair for each of the {} types",
              types);
  }
  return line.cutoffs(line.count() / 2, types);
}

// Older tables have three screening terms in a row, where a fourth of zeros adds nothing.
std::vector<Zbl::Row> read_zbl_table(const std::string& path, int types) {
  constexpr std::size_t full_width = std::tuple_size_v<Zbl::Row>;
  constexpr std::size_t older_width = full_width - 2;
  std::vector<Zbl::Row> table(types * (types + 1) / 2);
  std::vector<std::pair<double, Place>> numbers;
  LineReader reader(path);
  while (const std::optional<std::string_view> line = reader.next()) {
    for (const std::string_view word : split_words(line->substr(0, line->find('#')))) {
      if (numbers.size() == table.size() * full_width) {
        reader.place().fail("{} types need {} numbers, but more follow", types, numbers.size());
      }
      numbers.emplace_back(checked_real(word, "a ZBL parameter", max_length, reader.place()),
                           reader.place());
    }
  }
  const std::size_t width = numbers.size() == table.size() * older_width ? older_width : full_width;
  if (numbers.size() < table.size() * width) {
    reader.place().fail("the file ends after {} numbers; {} types need {}", numbers.size(), types,
                        table.size() * width);
  }
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    Zbl::Row& row = table[i / width];
    row[i % width] = numbers[i].first;
    if (i % width == 1 && !(0 <= row[0] && row[0] < row[1])) {
      numbers[i].second.fail("the inner radius must be from 0 to below the outer one");
    }
  }
  return table;
}

std::optional<Zbl> read_zbl(const NepIn& nep_in, int types) {
  const KeywordLine* const line = nep_in.find("zbl");
  if (line == nullptr) {
    return std::nullopt;
  }
  Zbl zbl;
  if (!parse_real(line->word())) {
    zbl.table = read_zbl_table(nep_in.beside(line->word()), types);
    return zbl;
  }
  if (const auto table = nep_in.beside("zbl.in"); std::filesystem::exists(table)) {
    if (!nep_in.dialect_is_certain()) {
      line->fail(
          "GPUMD would use the table in {}, and TorchNEP would not. Write `zbl zbl.in`, or "
          "choose with --dialect",
          table.string());
    }
    if (nep_in.dialect() != Dialect::torchnep) {
      zbl.table = read_zbl_table(table, types);
      return zbl;
    }
  }
  zbl.outer = line->positive();
  zbl.inner = zbl.outer / 2;
  if (const KeywordLine* const typewise = nep_in.find("use_typewise_cutoff_zbl")) {
    const double bare = nep_in.dialect() == Dialect::gnep ? 0.65 : 0.7;
    zbl.typewise_factor = typewise->count() == 0 ? bare : typewise->real(0, 0.5);
  }
  return zbl;
}

void read_l_max(const NepIn& nep_in, const KeywordLine& line, Architecture& architecture) {
  std::tie(architecture.l_max, architecture.extras) = line.l_max_and_extras();
  if (line.count() > 1 || architecture.l_max < 2) {
    return;
  }
  if (!nep_in.dialect_is_certain()) {
    line.fail(
        "`l_max {0}` keeps the 4-body term in GPUMD, and drops it in TorchNEP and gnep. Write "
        "`l_max {0} 2 0` or `l_max {0} 0 0`, or choose with --dialect",
        architecture.l_max);
  }
  architecture.extras = follows_gpumd(nep_in.dialect()) ? 1 : 0;
}

// Overwrites what nep.in gives.
void read_sizes(const NepIn& nep_in, Architecture& a) {
  if (const KeywordLine* const line = nep_in.find("cutoff")) {
    a.cutoffs = read_cutoffs(*line, a.types());
  }
  if (const KeywordLine* const line = nep_in.find("n_max")) {
    std::tie(a.radial.functions, a.angular.functions) = line->counts(max_functions);
  }
  if (const KeywordLine* const line = nep_in.find("basis_size")) {
    std::tie(a.radial.basis, a.angular.basis) = line->counts(max_basis);
  }
  if (const KeywordLine* const line = nep_in.find("l_max")) {
    read_l_max(nep_in, *line, a);
  }
  a.neurons = nep_in.integer("neuron").value_or(a.neurons);
  if (nep_in.find("zbl") != nullptr) {
    a.zbl = read_zbl(nep_in, a.types());
  }
}

}  // namespace

Architecture requested_architecture(const NepIn& nep_in) {
  const KeywordLine* const type = nep_in.find("type");
  if (type == nullptr) {
    nep_in.place().fail("the `type` line is missing; it lists the elements, as in `type 2 Pb Te`");
  }
  const bool gnep = nep_in.dialect() == Dialect::gnep;
  Architecture a;
  a.elements = type->elements();
  a.cutoffs.assign(a.types(), {8, 4});
  a.radial = a.angular = gnep ? Expansion{5, 9} : Expansion{7, 7};
  a.l_max = 4;
  a.extras = gnep ? 0 : 1;
  a.neurons = 30;
  read_sizes(nep_in, a);
  if (const std::optional<Objection> objection = a.md_objection()) {
    nep_in.find(objection->keyword)->fail("{}", objection->text);
  }
  return a;
}

void check_against_parent(const NepIn& nep_in, const Architecture& parent) {
  const KeywordLine* const type = nep_in.find("type");
  const Architecture expected = type != nullptr ? parent.for_elements(type->elements()) : parent;
  Architecture given = expected;
  read_sizes(nep_in, given);
  const auto check = [&](const char* keyword, bool same, const std::string& parent_value) {
    if (!same) {
      nep_in.find(keyword)->fail("{} conflicts with the model to fine-tune, which has {}", keyword,
                                 parent_value);
    }
  };
  const auto check_pair = [&](const char* keyword, int Expansion::*size) {
    check(keyword,
          given.radial.*size == expected.radial.*size &&
              given.angular.*size == expected.angular.*size,
          fmt::format("{} {}", expected.radial.*size - 1, expected.angular.*size - 1));
  };
  check("cutoff", given.cutoffs == expected.cutoffs, expected.cutoff_values());
  check_pair("n_max", &Expansion::functions);
  check_pair("basis_size", &Expansion::basis);
  check("l_max", given.l_max_values() == expected.l_max_values(), expected.l_max_values());
  // The parent's file may count one more neuron, for its offsets.
  check("neuron", given.neurons == expected.neurons || given.neurons == expected.neurons + 1,
        std::to_string(expected.neurons));
  check("zbl", given.zbl == expected.zbl, expected.zbl ? expected.zbl_values() : "none");
}

}  // namespace nep
