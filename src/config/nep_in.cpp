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
void checked_later(Line /*line*/) {}

// neppo takes a value for each of its stages.
void weights(Line line) {
  for (int i = 0; i < std::max(1, line.count()); ++i) {
    line.real(i, 0, 1e9);
  }
}

void numbers(Line line) {
  for (int i = 0; i < std::max(1, line.count()); ++i) {
    line.real(i, -1e30);
  }
}

void generations(Line line) {
  for (int i = 0; i < std::max(1, line.count()); ++i) {
    line.integer(i, line.count() > 1 ? 1 : 0);
  }
}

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

void model(Line line) {
  if (!equal_ignoring_case(line.single().word(), "nep")) {
    line.fail("model {} is not supported; only plain potentials, `model nep`, can be trained",
              quote(line.word()));
  }
}

void energy_differences(Line line) {
  if (line.single().real(0, 0) > 0) {
    line.fail("lambda_d asks to fit the energy differences of ediff.in, which is not supported");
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
  if (line.count() == 1 && !parse_real(line.word())) {
    one_of(line, {"auto", "off"});
    return;
  }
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
enum class Kind { shared, torchnep, gnep, gpumd, neppo, unused, unused_gpumd };

struct Keyword {
  std::string_view name;
  Check check;
  Kind kind = Kind::shared;
};

const std::vector<Keyword>& keywords() {
  static const std::vector<Keyword> table{
      {"type", [](Line line) { line.elements(); }},
      {"version", count_or_zero},
      {"cutoff", checked_later},
      {"n_max", [](Line line) { line.counts(max_functions); }},
      {"basis_size", [](Line line) { line.counts(max_basis); }},
      {"l_max", [](Line line) { line.l_max_and_extras(); }},
      {"neuron", [](Line line) { line.neurons(md_limit::neurons); }},
      {"zbl", [](Line line) { line.single(); }},
      {"use_typewise_cutoff_zbl", [](Line line) { line.expect(0, 1); }},
      {"neighbor_headroom", [](Line line) { line.single().real(0, 1, 1000); }},

      {"model", model},
      {"lambda_d", energy_differences, Kind::unused},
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

      {"lambda_e", weights},
      {"lambda_f", weights},
      {"lambda_v", weights},
      {"lambda_shear", weights},
      {"type_weight", checked_later},
      {"force_delta", not_negative},
      {"huber_delta", huber},

      {"optimizer",
       [](Line line) {
         one_of(line, {"soap", "adamw"});
       }},
      {"epoch", count},
      {"batch", batch},
      {"weight_decay", weights},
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
      {"learning_rate", checked_later, Kind::neppo},
      {"loss_form",
       [](Line line) {
         one_of(line, {"mse", "rmse"});
       },
       Kind::neppo},
      {"seed", [](Line line) { line.single().integer(0, std::numeric_limits<int>::min()); }},

      {"generation", generations, Kind::unused_gpumd},
      {"population", count, Kind::unused_gpumd},
      {"sigma0", positive, Kind::unused_gpumd},
      {"initial_para", positive, Kind::unused_gpumd},
      {"output_interval", count, Kind::unused_gpumd},
      {"nep_compile",
       [](Line line) {
         one_of(line, {"on", "off", "1", "0"});
       },
       Kind::unused_gpumd},
      {"q_scaler", positive, Kind::unused_gpumd},
      {"lambda_q", weights, Kind::unused_gpumd},
      {"lambda_z", weights, Kind::unused_gpumd},
      {"lambda_1", numbers, Kind::unused},
      {"lambda_2", numbers, Kind::unused},
  };
  return table;
}

const Keyword* keyword_named(std::string_view name) {
  const auto found = std::ranges::find(keywords(), name, &Keyword::name);
  return found == keywords().end() ? nullptr : &*found;
}

}  // namespace

const char* dialect_name(Dialect dialect) {
  return std::array{"TorchNEP", "GPUMD", "gnep", "neppo"}.at(int(dialect));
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
    if (keyword == nullptr &&
        (line.keyword().starts_with("spin_") || line.keyword().starts_with("lambda_spin"))) {
      line.fail("{} asks for a spin model; only plain potentials can be trained",
                quote(line.keyword()));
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
    is_for_evolution_ = dialect_ == Dialect::gpumd;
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
  const KeywordLine* const generation = find("generation");
  const bool evolves = has(Kind::unused_gpumd) || integer("batch").value_or(0) >= gpumd_batch;
  if (std::filesystem::path(path_).filename() == "gnep.in" || has(Kind::gnep)) {
    dialect_ = Dialect::gnep;
  } else if (has(Kind::neppo) || (generation != nullptr && generation->count() > 1)) {
    dialect_ = Dialect::neppo;
  } else if (!counts_epochs &&
             (generation != nullptr || (!has(Kind::torchnep) && (has(Kind::gpumd) || evolves)))) {
    dialect_ = Dialect::gpumd;
    is_for_evolution_ = evolves;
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

std::vector<std::string> NepIn::idle_keywords() const {
  std::vector<std::string> names;
  for (const auto& [name, line] : lines_) {
    if (const Kind kind = keyword_named(name)->kind;
        kind == Kind::unused || kind == Kind::unused_gpumd) {
      names.push_back(name);
    }
  }
  return names;
}

}  // namespace nep
