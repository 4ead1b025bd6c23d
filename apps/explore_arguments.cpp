#include "apps/command_line.hpp"
#include "src/base/text.hpp"
#include "src/commands/explore_command.hpp"

namespace nep {
namespace {

struct Bounds {
  double low, high;
};

// CLI::Range would let NaN pass.
double number_within(const Bounds& bounds, std::string_view word, const std::string& option) {
  const std::optional<double> value = parse_real(word);
  if (!value || !(*value >= bounds.low && *value <= bounds.high)) {
    throw CLI::ValidationError(option, fmt::format("{} is no number from {:g} to {:g}", quote(word),
                                                   bounds.low, bounds.high));
  }
  return *value;
}

CLI::Option* add_number(CLI::App& app, const std::string& name, double& target, Bounds bounds,
                        const std::string& help) {
  const auto read = [=, &target](const std::string& word) {
    target = number_within(bounds, word, name);
  };
  return app.add_option_function<std::string>(name, read, help)->type_name("FLOAT");
}

CLI::Option* add_ramp(CLI::App& app, const std::string& name, Ramp& target, Bounds bounds,
                      const std::string& help) {
  const auto read = [=, &target](const std::string& word) {
    const std::size_t colon = word.find(':');
    target.first = number_within(bounds, word.substr(0, colon), name);
    target.last = colon == std::string::npos ? target.first
                                             : number_within(bounds, word.substr(colon + 1), name);
  };
  return app.add_option_function<std::string>(name, read, help)->type_name("FIRST[:LAST]");
}

std::vector<CLI::Option*> add_dynamics_options(CLI::App& app, ExploreOptions& options) {
  Conditions& conditions = options.conditions;
  const CLI::Range step_count(1, 1'000'000'000);
  return {
      add_ramp(app, "--temperature", conditions.kelvin, {0, 1e5}, "In K")->default_str("300:1000"),
      add_ramp(app, "--volume", conditions.volume, {0.2, 100}, "Over that of the start frame")
          ->default_str("1"),
      app.add_option("--steps", conditions.steps, "Of each run")
          ->check(step_count)
          ->capture_default_str(),
      app.add_option("--every", options.every, "Steps between the frames that are kept")
          ->check(step_count)
          ->default_str("50"),
      add_number(app, "--time-step", conditions.time_step, {1e-3, 50},
                 "In fs; default: chosen from the masses"),
      add_number(app, "--friction", conditions.friction, {0, 1e4},
                 "Of the thermostat, in 1/ps; 0 conserves the energy")
          ->default_str("10")};
}

void add_start_options(CLI::App& app, ExploreOptions& options) {
  const std::string group = "First frames";
  add_number(app, "--rattle", options.disorder.rattle, {0, 1},
             "Move the atoms at random, by a standard deviation of up to this many angstroms")
      ->expected(0, 1)
      ->default_str("0.15")
      ->group(group);
  add_number(app, "--strain", options.disorder.strain, {0, 0.3},
             "Strain the cell at random, by up to this share")
      ->expected(0, 1)
      ->default_str("0.05")
      ->group(group);
  app.add_option("--copies", options.copies, "Of each start frame; default: 1, or 20 with no model")
      ->check(CLI::Range(1, 1'000'000))
      ->group(group);
  app.add_option("--min-atoms", options.least_atoms, "Repeat each cell until it has so many atoms")
      ->check(CLI::Range(1, 1'000'000))
      ->group(group);
}

}  // namespace

Parsed parse_arguments(int argc, char** argv, ExploreOptions& options) {
  CLI::App app("Makes a pool of new frames: by MD with a NEP model, or by rattling without one.",
               "nep_explore");
  app.footer(
      "Examples:\n"
      "  nep_explore output/nep.txt start.xyz --temperature 300:2000 --volume 1:0.8 --steps 500\n"
      "  nep_explore crystal.xyz --rattle --strain --min-atoms 32 -o first");
  std::vector<std::string> files;
  app.add_option("files", files, "The model, if any, and the start frames")
      ->type_name("[nep.txt] start.xyz")
      ->expected(1, 2)
      ->allow_extra_args()
      ->required();
  app.add_option("-o,--output", options.folder, "The folder for the results")
      ->default_str("exploration");
  app.add_option("--seed", options.seed, "Of all that is random")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  const std::vector<CLI::Option*> of_dynamics = add_dynamics_options(app, options);
  add_start_options(app, options);
  add_device_options(app, options.device);
  add_xyz_options(app, options.xyz);
  app.callback([&] {
    options.start_xyz = files.back();
    options.nep_txt = files.size() > 1 ? files[0] : "";
    const bool has_disorder = options.disorder.rattle > 0 || options.disorder.strain > 0;
    if (options.nep_txt.empty() && !has_disorder) {
      throw CLI::ValidationError("name a model and the start frames, or give --rattle or --strain");
    }
    for (const CLI::Option* option : of_dynamics) {
      if (options.nep_txt.empty() && option->count() > 0) {
        throw CLI::ValidationError(option->get_name(), "MD needs a model before the start frames");
      }
    }
    if (options.every > options.conditions.steps) {
      throw CLI::ValidationError("--every", "it is above --steps, so no frame would be kept");
    }
  });
  return parse(app, argc, argv);
}

}  // namespace nep
