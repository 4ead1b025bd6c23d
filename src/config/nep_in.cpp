#include "src/config/nep_in.hpp"

#include <algorithm>

#include "src/base/elements.hpp"
#include "src/base/line_reader.hpp"
#include "src/base/text.hpp"

namespace nep {
namespace {

using Line = const KeywordLine&;
using Check = void (*)(Line);

void flag(Line line) { line.single().flag(); }
void count(Line line) { line.single().integer(0, 1); }
void count_or_zero(Line line) { line.single().integer(0, 0); }
void not_negative(Line line) { line.single().real(0, 0, 1e9); }
void positive(Line line) { line.single().positive(); }
void any_number(Line line) { line.single().real(0, -1e30); }
void checked_with_the_model(Line /*line*/) {}

void fraction(Line line) {
  if (line.single().positive() > 1) {
    line.fail("{} must be at most 1", line.keyword());
  }
}

void one_of(Line line, const std::vector<std::string_view>& words) {
  const std::string word = lower_case(line.single().word());
  if (std::ranges::count(words, word) == 0) {
    line.fail("{} {} is unknown; did you mean {}?", line.keyword(), quote(line.word()),
              nearest_word(word, words));
  }
}

void must_be_off(Line line, const char* what) {
  if (line.expect(1, 2).flag()) {
    line.fail("{} {} asks for {}; only plain potentials can be trained", line.keyword(),
              line.word(), what);
  }
}

void version(Line line) {
  if (line.single().integer(0, 0) != 4) {
    line.fail("version {} is not supported; models are written as NEP4, so use version 4",
              line.word());
  }
}

void model_type(Line line) {
  constexpr std::array kinds{"", "a dipole model", "a polarizability model",
                             "a temperature-dependent model"};
  must_be_off(line, kinds.at(line.single().integer(0, 0, 3)));
}

void batch(Line line) {
  line.expect(1, 2).integer(0, 1);
  line.flag(line.count() - 1);
}

void cosine_restarts(Line line) {
  line.flag();
  if (line.count() != 1) {
    line.expect(5, 5).integer(1, 0);
    line.integer(2, 1);
    line.positive(3);
    line.positive(4);
  }
}

void huber(Line line) {
  line.expect(3, 3);
  for (int i = 0; i < 3; ++i) {
    line.positive(i);
  }
}

void save_potential(Line line) {
  line.expect(1, 3);
  for (int i = 0; i < line.count(); ++i) {
    line.integer(i, 0);
  }
}

// Which tool a keyword points to, and whether it changes anything here.
enum class Kind { shared, torchnep, gnep, gpumd, unused, unused_gpumd };

struct Keyword {
  std::string_view name;
  Check check;
  Kind kind = Kind::shared;
};

const std::vector<Keyword>& keywords() {
  static const std::vector<Keyword> table{
      {"type", [](Line line) { line.elements(); }},
      {"version", version},
      {"cutoff", checked_with_the_model},
      {"n_max", [](Line line) { line.counts(max_functions); }},
      {"basis_size", [](Line line) { line.counts(max_basis); }},
      {"l_max", [](Line line) { line.l_max_and_extras(); }},
      {"neuron", [](Line line) { line.neurons(md_limit::neurons); }},
      {"zbl", [](Line line) { line.single(); }},
      {"use_typewise_cutoff_zbl", [](Line line) { line.expect(0, 1); }},
      {"neighbor_headroom", [](Line line) { line.single().real(0, 1, 1000); }},

      {"model_type", model_type},
      {"mode", model_type},
      {"atomic_v", [](Line line) { must_be_off(line, "atomic dipoles or polarizabilities"); }},
      {"charge_mode", [](Line line) { must_be_off(line, "a charge model"); }},
      {"vdw", [](Line line) { must_be_off(line, "a vdw model"); }},
      {"charge_vdw", [](Line line) { must_be_off(line, "a charge and vdw model"); }},
      {"use_typewise_cutoff",
       [](Line line) {
         line.fail(
             "use_typewise_cutoff was removed from GPUMD; give `cutoff` a pair for each type");
       }},

      {"prediction", flag},
      {"output_descriptor", [](Line line) { line.single().integer(0, 0, 2); }},
      {"save_potential", save_potential},
      {"fine_tune", [](Line line) { line.expect(1, 3); }, Kind::gpumd},
      {"import_q_scaler", flag, Kind::gpumd},

      {"lambda_e", not_negative},
      {"lambda_f", not_negative},
      {"lambda_v", not_negative},
      {"lambda_shear", not_negative},
      {"type_weight", checked_with_the_model},
      {"force_delta", not_negative},
      {"huber_delta", huber},

      {"optimizer",
       [](Line line) {
         one_of(line, {"soap", "adamw"});
       }},
      {"epoch", count},
      {"batch", batch},
      {"weight_decay", not_negative},
      {"stop_lr", not_negative},
      {"lr", positive, Kind::torchnep},
      {"lr_scheduler",
       [](Line line) {
         one_of(line, {"linear", "cosine", "plateau", "step"});
       },
       Kind::torchnep},
      {"scheduler_patience", count, Kind::torchnep},
      {"scheduler_factor", fraction, Kind::torchnep},
      {"early_stop", count_or_zero, Kind::torchnep},
      {"max_grad_norm", not_negative, Kind::torchnep},
      {"stage2", flag, Kind::torchnep},
      {"start_stage2", count_or_zero, Kind::torchnep},
      {"stage2_lr", positive, Kind::torchnep},
      {"stage2_lambda_e", not_negative, Kind::torchnep},
      {"stage2_lambda_f", not_negative, Kind::torchnep},
      {"stage2_lambda_v", not_negative, Kind::torchnep},
      {"stage2_scheduler_patience", count, Kind::torchnep},
      {"stage2_scheduler_factor", fraction, Kind::torchnep},
      {"start_lr", positive, Kind::gnep},
      {"lr_cos_restart", cosine_restarts, Kind::gnep},
      {"energy_shift", flag, Kind::gnep},
      {"seed", count_or_zero},

      {"generation", count_or_zero, Kind::unused_gpumd},
      {"population", count, Kind::unused_gpumd},
      {"sigma0", positive, Kind::unused_gpumd},
      {"initial_para", positive, Kind::unused_gpumd},
      {"output_interval", count, Kind::unused_gpumd},
      {"q_scaler", positive, Kind::unused_gpumd},
      {"lambda_q", not_negative, Kind::unused_gpumd},
      {"lambda_z", not_negative, Kind::unused_gpumd},
      {"lambda_1", any_number, Kind::unused},
      {"lambda_2", any_number, Kind::unused},
  };
  return table;
}

const Keyword* keyword_named(std::string_view name) {
  const auto found = std::ranges::find(keywords(), name, &Keyword::name);
  return found == keywords().end() ? nullptr : &*found;
}

}  // namespace

const char* dialect_name(Dialect dialect) {
  return dialect == Dialect::torchnep ? "TorchNEP" : dialect == Dialect::gpumd ? "GPUMD" : "gnep";
}

std::vector<std::string_view> NepIn::known_keywords() {
  std::vector<std::string_view> names;
  for (const Keyword& keyword : keywords()) {
    names.push_back(keyword.name);
  }
  return names;
}

NepIn::NepIn(const std::string& path, std::optional<Dialect> dialect) : path_(path) {
  LineReader reader(path);
  while (const std::optional<std::string_view> text = reader.next()) {
    const KeywordLine line(*text, reader.place());
    if (line.keyword().empty()) {
      continue;
    }
    const Keyword* const keyword = keyword_named(line.keyword());
    if (keyword == nullptr && parse_integer(line.keyword())) {
      line.fail("expected a keyword, but found a number; the arguments are nep.in, then train.xyz");
    }
    if (keyword == nullptr) {
      line.fail("unknown keyword {}; did you mean {}?", quote(line.keyword()),
                nearest_word(line.keyword(), known_keywords()));
    }
    keyword->check(line);
    lines_.insert_or_assign(line.keyword(), line);
  }
  if (dialect) {
    dialect_ = *dialect;
  } else {
    tell_dialect();
  }
}

void NepIn::tell_dialect() {
  constexpr int gpumd_batch = 500;
  const auto has = [&](Kind kind) {
    return std::ranges::any_of(
        lines_, [&](const auto& entry) { return keyword_named(entry.first)->kind == kind; });
  };
  const bool counts_epochs = find("epoch") != nullptr;
  if (std::filesystem::path(path_).filename() == "gnep.in" || has(Kind::gnep)) {
    dialect_ = Dialect::gnep;
  } else if (!counts_epochs &&
             (find("generation") != nullptr ||
              (!has(Kind::torchnep) && (has(Kind::gpumd) || has(Kind::unused_gpumd) ||
                                        integer("batch").value_or(0) >= gpumd_batch)))) {
    dialect_ = Dialect::gpumd;
  } else {
    dialect_is_certain_ = counts_epochs || has(Kind::torchnep);
  }
}

const KeywordLine* NepIn::find(const std::string& keyword) const {
  const auto found = lines_.find(keyword);
  return found == lines_.end() ? nullptr : &found->second;
}

std::optional<double> NepIn::real(const std::string& keyword) const {
  const KeywordLine* const line = find(keyword);
  return line != nullptr ? parse_real(line->word()) : std::nullopt;
}

std::optional<int> NepIn::integer(const std::string& keyword) const {
  const KeywordLine* const line = find(keyword);
  return line != nullptr ? std::optional(line->integer(0, 0)) : std::nullopt;
}

std::string NepIn::unused_note() const {
  std::string note;
  const auto add = [&](std::string_view text) {
    note.append(note.empty() ? "" : ", ").append(text);
  };
  for (const auto& [name, line] : lines_) {
    const Kind kind = keyword_named(name)->kind;
    if (kind == Kind::unused || kind == Kind::unused_gpumd) {
      add(name);
    } else if (name == "batch" && dialect_ == Dialect::gpumd) {
      add("batch (without `epoch` it counts frames for each generation)");
    } else if (name == "energy_shift" && !line.flag()) {
      add("energy_shift (offsets are always fitted)");
    } else if (name == "output_descriptor" && line.flag() && !is_on("prediction")) {
      add("output_descriptor (it needs `prediction 1`)");
    } else if (name == "use_typewise_cutoff_zbl" && find("zbl") == nullptr) {
      add("use_typewise_cutoff_zbl (it needs `zbl`)");
    } else if (name.find("stage2") != std::string::npos && name != "stage2" && !is_on("stage2")) {
      add(name + " (it needs `stage2 1`)");
    }
  }
  return note;
}

}  // namespace nep
