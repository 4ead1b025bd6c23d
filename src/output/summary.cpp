#include "src/output/summary.hpp"

#include <nlohmann/json.hpp>

namespace nep {

std::string format_summary_json(const Summary& summary) {
  using Json = nlohmann::ordered_json;
  Json json;
  for (const auto& [set, errors] : summary.errors) {
    Json& of_set = json["errors"][set];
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
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace nep
