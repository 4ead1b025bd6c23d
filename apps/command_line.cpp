#include "apps/command_line.hpp"

#include "apps/version.hpp"
#include "kernels/cpu/dispatch.hpp"
#include "src/parallel/nccl_all_reduce.hpp"

namespace nep {
namespace {

std::string version_text(const std::string& program) {
  std::string instruction_sets;
  for (const cpu::InstructionSet& set : cpu::usable_instruction_sets()) {
    instruction_sets.append(instruction_sets.empty() ? "" : ", ").append(set.name);
  }
  return fmt::format("{} {} (commit {})\nCPU back end: {}\nGPU back end: {}\n{}\n{}", program,
                     version, commit, instruction_sets, gpu_library_versions(),
                     World::library_version(), library_versions);
}

}  // namespace

void add_device_options(CLI::App& app, DeviceOptions& options) {
  add_choice<DeviceChoice, DeviceChoice>(
      app, "--device", options.choice,
      {{"auto", DeviceChoice::automatic}, {"cpu", DeviceChoice::cpu}, {"cuda", DeviceChoice::cuda}},
      "Where to compute; auto takes a GPU if there is one");
  app.add_option("--threads", options.threads,
                 "Threads of each rank; default: its share of the cores")
      ->check(CLI::Range(1, 1024));
}

void add_xyz_options(CLI::App& app, XyzOptions& options) {
  const std::string group = "Reading extended XYZ";
  app.add_option("--energy-key", options.energy_key, "The key of the energy")->group(group);
  app.add_option("--force-key", options.force_key, "The column of the forces")->group(group);
  app.add_option("--virial-key", options.virial_key,
                 "The key of the virial, or of the stress if it holds the word `stress`")
      ->group(group);
  add_choice<StressUnit, StressUnit>(app, "--stress-unit", options.stress_unit,
                                     {{"eV/A^3", StressUnit::ev_per_cubic_angstrom},
                                      {"GPa", StressUnit::gpa},
                                      {"kbar", StressUnit::vasp_kbar}},
                                     "The unit of `stress`; kbar has VASP's sign")
      ->group(group);
  add_choice<Periodicity, Periodicity>(
      app, "--pbc", options.periodicity,
      {{"always", Periodicity::always}, {"file", Periodicity::file}},
      "Whether a frame with a Lattice is always periodic, or as its `pbc` says")
      ->group(group);
}

Parsed parse(CLI::App& app, int argc, char** argv, const std::string& more_libraries) {
  app.set_version_flag("--version", [&] { return version_text(app.get_name()) + more_libraries; });
  Parsed parsed{app.get_name(), {}, {}};
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& answered) {
    parsed.answered = app.exit(answered);
  } catch (const CLI::ParseError& error) {
    parsed.usage_error = error.what();
  }
  return parsed;
}

}  // namespace nep
