#include "apps/command_line.hpp"
#include "src/commands/select_command.hpp"

namespace nep {

Parsed parse_arguments(int argc, char** argv, SelectOptions& options,
                       const std::string& more_libraries) {
  CLI::App app("Picks the frames to label next: those on which a NEP model extrapolates most.",
               "nep_select");
  app.footer(
      "Examples:\n"
      "  nep_select output/nep.txt train.xyz pool.xyz --count 100\n"
      "  mpirun -np 8 nep_select nep.txt train.xyz dump.xyz --min-grade 2 --max-grade 50 -o next");
  app.add_option("nep.txt", options.nep_txt, "The model")->required();
  app.add_option("train.xyz", options.train_xyz, "The frames that it was trained on")->required();
  app.add_option("pool.xyz", options.pool_xyz, "The frames to choose from; labels are not read")
      ->required();
  app.add_option("-o,--output", options.folder, "The folder for the results")
      ->default_str("selection");
  app.add_option("--count", options.count,
                 "The most frames to pick; default: all that add something")
      ->check(CLI::Range(0, 1'000'000'000));
  app.add_option("--min-grade", options.min_grade, "Pick only frames above this grade")
      ->check(CLI::NonNegativeNumber)
      ->default_str("1.01");
  app.add_option("--max-grade", options.max_grade, "Pass over frames above this grade")
      ->check(CLI::PositiveNumber);
  app.add_flag("--keep-collapsed", options.keep_collapsed,
               "Also pick frames with atoms far closer than in training");
  app.add_option("--sample", options.sample_atoms,
                 "The atoms of each element from which its space is found")
      ->check(CLI::Range(100, 1'000'000))
      ->default_str("32768");
  app.add_flag_callback(
      "--asi", [&] { options.write_asi = true; },
      "Write GPUMD's active_set.asi; the default for up to 10 elements");
  app.add_flag_callback(
         "--no-asi", [&] { options.write_asi = false; }, "Do not write it")
      ->excludes("--asi");
  add_device_options(app, options.device);
  add_xyz_options(app, options.xyz);

  return parse(app, argc, argv, more_libraries);
}

}  // namespace nep
