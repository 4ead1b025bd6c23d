#include "src/commands/predict_command.hpp"

#include <algorithm>

#include "src/backend/predictor.hpp"
#include "src/base/log.hpp"
#include "src/base/output_file.hpp"
#include "src/base/stopwatch.hpp"
#include "src/base/text.hpp"
#include "src/config/setting_list.hpp"
#include "src/output/output_folder.hpp"
#include "src/output/predict_file.hpp"
#include "src/parallel/folder_lock.hpp"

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
  refuse_to_overwrite(outputs, {options.xyz_file, options.nep_txt, options.probe_xyz});
  for (const fs::path& output : job.outputs()) {
    if (holds_a_run && (job.name == "train" || job.name == "test") && fs::exists(output)) {
      fail("{} belongs to a training run, and would be overwritten; choose another folder with -o",
           output.string());
    }
  }
  return outputs.back();
}

// The files of an earlier prediction of the same name that this one would not replace.
std::vector<fs::path> stale_outputs(const PredictionJob& job, const PredictOptions& options) {
  std::vector<fs::path> stale;
  if (fs::exists(job.outputs().front())) {
    std::ranges::copy_if(job.unwanted_outputs(), std::back_inserter(stale),
                         [](const fs::path& file) { return fs::exists(file); });
  }
  refuse_to_overwrite(stale, {options.xyz_file, options.nep_txt, options.probe_xyz});
  return stale;
}

void move_aside(const fs::path& file) {
  const fs::path folder = file.parent_path() / "earlier";
  fs::create_directories(folder);
  fs::rename(file, folder / file.filename());
  log::info("Moved {}, of an earlier prediction, into {}", file.string(), folder.string());
}

}  // namespace

void run_prediction(const World& world, const PredictOptions& options) {
  const Stopwatch running;
  const Model model = read_model(world, options.nep_txt);
  const Device device(world, options.device);

  const PredictionJob job{.xyz = options.xyz_file,
                          .options = options_for(model, options.nep_txt, options.xyz),
                          .folder = options.folder,
                          .name = set_name(options.xyz_file),
                          .title = fs::path(options.xyz_file).filename(),
                          .rows = options.rows,
                          .for_a_verdict = options.verdict || !options.probe_xyz.empty()};
  const std::vector<Crystal> probes = read_probes(world, options.probe_xyz, job.options);
  const FolderLock lock(world, job.folder);
  fs::path report_file;
  std::vector<fs::path> stale;
  world.on_root([&] {
    report_file = claim_outputs(job, options);
    stale = stale_outputs(job, options);
  });

  PhaseTimes times;
  PredictedFile predicted = predict_file(world, device, model, job, times);
  world.on_root([&] {
    std::ranges::for_each(stale, move_aside);
    Report report;
    report.title = fmt::format("{} on {}", options.nep_txt, options.xyz_file);
    report.status = "Made by nep_predict.";
    if (job.for_a_verdict) {
      report.verdict = verdict_for(model, predicted.trial_frames,
                                   predicted.judged.assessment.errors(), probes, std::nullopt);
      log_verdict(*report.verdict);
    }
    log_judgement(predicted.judged);
    report.stability =
        scan_stability(model, predicted.shortest, predicted.trial_frames.to_compress());
    report.sets.push_back(std::move(predicted.judged));
    report.settings = list_settings(model.architecture);
    log_stability(report.stability);
    write_file(report_file, format_report(report));
  });
  log::info("Wrote {} and the .out files in {}", report_file.string(),
            format_duration(running.seconds()));
}

}  // namespace nep
