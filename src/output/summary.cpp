#include "src/output/summary.hpp"

#include <nlohmann/json.hpp>

namespace nep {
namespace {

using OrderedJson = nlohmann::ordered_json;

OrderedJson json_of(const TrialRun& run) {
  return {{"start", run.name},
          {"atoms", run.atoms},
          {"steps", run.conditions.steps},
          {"temperature", run.conditions.kelvin.last},
          {"volume", run.conditions.volume.last},
          {"collapsed", run.has_collapsed()},
          {"share_done", run.share_done()}};
}

OrderedJson json_of(const CrystalTrial& crystal) {
  const Elasticity& found = crystal.elasticity;
  OrderedJson json{{"name", crystal.name}, {"state", state_text(found.state)}};
  if (found.state != Elasticity::State::not_relaxed) {
    json["lengths"] = crystal.lengths;
    json["angles"] = crystal.angles;
    json["bulk_modulus"] = found.bulk_modulus;
    json["softest_modulus"] = found.softest_modulus;
    json["elastic_constants"] = found.constants;
  }
  if (const auto& cubic = found.cubic) {
    json["cubic"] = {{"C11", cubic->c11}, {"C12", cubic->c12}, {"C44", cubic->c44}};
  }
  return json;
}

OrderedJson json_of(const Verdict& verdict) {
  OrderedJson json{{"fit_for_md", verdict.is_fit ? OrderedJson(*verdict.is_fit) : OrderedJson()},
                   {"headline", verdict.headline},
                   {"reasons", verdict.reasons},
                   {"advice", verdict.advice},
                   {"runs", OrderedJson::array()},
                   {"crystals", OrderedJson::array()}};
  for (const TrialRun& run : verdict.trials.runs) {
    json["runs"].push_back(json_of(run));
  }
  for (const CrystalTrial& crystal : verdict.trials.crystals) {
    json["crystals"].push_back(json_of(crystal));
  }
  return json;
}

}  // namespace

std::string format_summary_json(const Summary& summary) {
  OrderedJson json;
  json["verdict"] = json_of(summary.judgement.verdict);
  for (const auto& [set, errors] : summary.judgement.errors) {
    OrderedJson& of_set = json["errors"][set];
    of_set["frames"] = std::int64_t(errors.frames);
    of_set["atoms"] = std::int64_t(errors.atoms);
    for (int kind = 0; kind < target::count; ++kind) {
      if (const ErrorSum& sum = errors.of[kind]; sum.count > 0) {
        of_set[targets[kind].name] = {
            {"rmse", sum.rmse()}, {"mae", sum.mae()}, {"unit", targets[kind].unit}};
      }
    }
  }
  json["epochs"] = summary.epochs;
  json["seconds"] = summary.seconds;
  json["atom_steps_per_second"] = summary.atom_steps_per_second;
  json["evaluated_atoms"] = std::int64_t(summary.evaluated_atoms);
  json["peak_memory_bytes"] = std::int64_t(summary.peak_memory_bytes);
  json["ranks"] = summary.devices.size();
  json["devices"] = summary.devices;
  for (const auto& [name, value] : summary.settings) {
    json["settings"][name] = value;
  }
  return json.dump(2, ' ', false, OrderedJson::error_handler_t::replace) + "\n";
}

}  // namespace nep
