#include "apps/command_line.hpp"
#include "src/commands/predict_command.hpp"

namespace nep {

Parsed parse_arguments(int argc, char** argv, PredictOptions& options) {
  CLI::App app("Predicts energies, forces and virials with a NEP model.", "nep_predict");
  app.footer(
      "Examples:\n"
      "  nep_predict output/nep.txt test.xyz --verdict\n"
      "  mpirun -np 8 nep_predict nep.txt frames.xyz.gz --descriptors frame -o frames");
  app.add_option("nep.txt", options.nep_txt, "The model")->capture_default_str();
  app.add_option("train.xyz", options.xyz_file, "The frames; labels are optional")
      ->capture_default_str();
  app.add_option("-o,--output", options.folder, "The folder for the results")
      ->default_str("prediction");
  add_choice<DescriptorRows, DescriptorRows>(
      app, "--descriptors", options.rows.descriptors,
      {{"atom", DescriptorRows::atom}, {"frame", DescriptorRows::frame}},
      "Also write descriptor.out, with a row for each atom or each frame's mean");
  app.add_flag("--xyz", options.rows.xyz, "Also write the frames with their predicted labels");
  app.add_flag("--no-labels", options.xyz.geometry_only,
               "Do not read the labels, so that faulty ones do no harm");
  app.add_flag("--verdict", options.verdict, "Also try whether the model is fit for MD");
  app.add_option("--probe", options.probe_xyz,
                 "Give a verdict with the elastic constants of these crystals");
  add_device_options(app, options.device);
  add_xyz_options(app, options.xyz);
  return parse(app, argc, argv);
}

}  // namespace nep
