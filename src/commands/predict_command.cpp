#include "src/commands/predict_command.hpp"

#include <algorithm>

#include "src/backend/predictor.hpp"
#include "src/base/log.hpp"
#include "src/base/output_file.hpp"
#include "src/base/stopwatch.hpp"
#include "src/base/text.hpp"
#include "src/config/recipe.hpp"
#include "src/output/output_folder.hpp"
#include "src/output/predict_file.hpp"

namespace nep {
namespace fs = std::filesystem;
namespace {

std::string set_name(fs::path file) {
  if (file.extension() == ".gz") {
    file.replace_extension();
  }
  return file.stem();
}

// An earlier prediction may be replaced, but not an input or what a training run wrote. Returns
// where the report goes.
fs::path claim_outputs(const PredictionJob& job, const PredictOptions& options) {
  const bool holds_a_run =
      std::ranges::any_of(training_results_in(job.folder),
                          [](const fs::path& file) { return file.extension() != ".txt"; });
  std::vector<fs::path> outputs = job.outputs();
  outputs.push_back(job.folder /
                    (holds_a_run ? fmt::format("report_{}.html", job.name) : "report.html"));
  refuse_to_overwrite(outputs, {options.xyz_file, options.nep_txt});
  for (const fs::path& output : job.outputs()) {
    if (holds_a_run && (job.name == "train" || job.name == "test") && fs::exists(output)) {
      fail("{} belongs to a training run, and would be overwritten; choose another folder with -o",
           output.string());
    }
  }
  fs::create_directories(job.folder);
  return outputs.back();
}

}  // namespace

void run_prediction(const World& world, const PredictOptions& options) {
  const Stopwatch running;
  const Model model = read_model(world, options.nep_txt);
  const Device device(world, options.device);

  const PredictionJob job{options.xyz_file,
                          options_for(model, options.nep_txt, options.xyz),
                          options.folder,
                          set_name(options.xyz_file),
                          fs::path(options.xyz_file).filename(),
                          options.rows};
  fs::path report_file;
  world.on_root([&] { report_file = claim_outputs(job, options); });
  world.use_folder(job.folder);

  PhaseTimes times;
  PredictedFile predicted = predict_file(world, device, model, job, times);
  world.on_root([&] {
    Report report;
    report.title = fmt::format("{} on {}", options.nep_txt, options.xyz_file);
    report.status = "Made by nep_predict.";
    report.stability = scan_stability(model, predicted.shortest, predicted.to_compress);
    report.sets.push_back(std::move(predicted.judged));
    report.settings = list_settings(model.architecture);
    log_stability(report.stability);
    write_file(report_file, format_report(report));
  });
  log::info("Wrote {} and the .out files in {}", report_file.string(),
            format_duration(running.seconds()));
}

}  // namespace nep
