#include "apps/command_line.hpp"
#include "src/config/config.hpp"

namespace nep {
namespace {

constexpr auto unit_in_any_case = CLI::AsNumberWithUnit::Options(
    int(CLI::AsNumberWithUnit::UNIT_REQUIRED) | int(CLI::AsNumberWithUnit::CASE_INSENSITIVE));

void add_run_options(CLI::App& app, TrainOptions& options) {
  const std::string group = "Stopping and resuming";
  const CLI::AsNumberWithUnit duration(
      std::map<std::string, double>{{"s", 1}, {"m", 60}, {"h", 3600}}, unit_in_any_case, "s|m|h");
  app.add_flag("--fresh", options.fresh, "Move earlier results aside, and start again")
      ->group(group);
  app.add_option("--resume", options.resume, "Go on from this checkpoint")->group(group);
  app.add_option("--checkpoint-every", options.clock.checkpoint_seconds, "As in 90s, 10m or 2h")
      ->transform(duration)
      ->check(CLI::PositiveNumber)
      ->default_str("10m")
      ->group(group);
  app.add_option("--time-limit", options.clock.time_limit_seconds,
                 "Checkpoint and stop before this much time has passed")
      ->transform(duration)
      ->check(CLI::PositiveNumber)
      ->group(group);
}

void add_fine_tuning_options(CLI::App& app, TrainOptions& options) {
  const std::string group = "Fine-tuning";
  app.add_option("--finetune", options.finetune, "Start from this nep3, nep4 or nep5 model")
      ->group(group);
  app.add_option("--replay", options.replay, "Mix in old frames, and report what was forgotten")
      ->group(group);
  app.add_flag("--freeze-descriptor", options.freeze_descriptor, "Train only the networks")
      ->group(group);
}

void add_memory_option(CLI::App& app, TrainOptions& options) {
  std::map<std::string, double> units;
  double bytes = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    units[prefix] = units[prefix + "b"] = units[prefix + "ib"] = bytes *= 1024;
  }
  app.add_option("--memory", options.memory_bytes, "The most that a rank may use, as in 800M or 4G")
      ->transform(CLI::AsNumberWithUnit(units, unit_in_any_case, "K|M|G|T"))
      ->check(CLI::PositiveNumber);
}

// Fine-tuning needs no nep.in, so there a lone .xyz argument is the training set.
void resolve_file_names(TrainOptions& options, bool frames_named) {
  const std::string& first = options.nep_in;
  if (!frames_named && (first.ends_with("xyz") || first.ends_with("xyz.gz"))) {
    options.train_xyz = std::exchange(options.nep_in, "");
  }
  if (options.nep_in.empty()) {
    const bool has_nep_in = std::filesystem::exists("nep.in");
    if (!has_nep_in && std::filesystem::exists("gnep.in")) {
      options.nep_in = "gnep.in";
    } else if (has_nep_in || options.finetune.empty()) {
      options.nep_in = "nep.in";
    }
  }
}

}  // namespace

Parsed parse_arguments(int argc, char** argv, TrainOptions& options) {
  CLI::App app("Trains a NEP potential for GPUMD and LAMMPS. Launch one rank for each GPU.",
               "nep_train");
  app.footer(
      "Examples:\n"
      "  nep_train\n"
      "  mpirun -np 8 nep_train nep.in train.xyz --valid-ratio 0.1\n"
      "  srun --mpi=pmix nep_train nep.in train.xyz\n"
      "  nep_train --finetune nep89.txt new.xyz -o tuned");
  app.add_option("nep.in", options.nep_in, "The settings")->default_str("nep.in");
  const CLI::Option* const frames =
      app.add_option("train.xyz", options.train_xyz, "The training frames")->capture_default_str();
  CLI::Option* const test = app.add_option("--test", options.test_xyz,
                                           "The test frames; default: test.xyz beside train.xyz");
  app.add_option("--valid-ratio", options.valid_ratio,
                 "Split this share off for validation instead")
      ->check(CLI::Range(1e-9, 0.9))
      ->excludes(test);
  app.add_option("-o,--output", options.folder, "The folder for the results")
      ->default_str("output");
  app.add_option("--seed", options.seed, "Of the first weights, the batches and the split")
      ->check(CLI::NonNegativeNumber)
      ->default_str("1");
  app.add_flag("--swa", options.average, "Average the weights over the last epochs");
  add_choice<std::optional<Dialect>, Dialect>(
      app, "--dialect", options.dialect,
      {{"torchnep", Dialect::torchnep},
       {"gpumd", Dialect::gpumd},
       {"gnep", Dialect::gnep},
       {"neppo", Dialect::neppo}},
      "Whose meanings nep.in has; default: told from its keywords");
  app.add_option(
      "--probe", options.probe_xyz,
      "The crystals whose elastic constants judge the model; default: the data's lowest");
  app.add_flag("--check", options.check_only,
               "Check the inputs, ranks and GPUs, and estimate memory and time; train nothing");
  app.add_flag_callback(
      "--keywords",
      [] {
        for (const std::string_view keyword : nep_in_keywords()) {
          fmt::print("{}\n", keyword);
        }
        throw CLI::Success();
      },
      "List the keywords that nep.in may have");
  add_device_options(app, options.device);
  add_memory_option(app, options);
  add_run_options(app, options);
  add_fine_tuning_options(app, options);
  add_xyz_options(app, options.xyz);
  Parsed parsed = parse(app, argc, argv);
  resolve_file_names(options, frames->count() > 0);
  return parsed;
}

}  // namespace nep
