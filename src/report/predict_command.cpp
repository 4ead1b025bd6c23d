#include "src/report/predict_command.hpp"

#include <algorithm>

#include "src/base/log.hpp"
#include "src/base/stopwatch.hpp"
#include "src/base/text.hpp"
#include "src/model/nep_txt.hpp"
#include "src/report/predict_file.hpp"
#include "src/train/output_folder.hpp"

namespace nep {
namespace fs = std::filesystem;
namespace {

std::string set_name(fs::path file) {
  if (file.extension() == ".gz") {
    file.replace_extension();
  }
  return file.stem();
}

// An earlier prediction may be replaced, but not an input or what a training run wrote.
void refuse_to_overwrite(const PredictionJob& job, const PredictOptions& options) {
  const bool holds_a_run =
      std::ranges::any_of(training_results_in(job.folder),
                          [](const fs::path& file) { return file.extension() != ".txt"; });
  for (const fs::path& output : job.outputs()) {
    if (!fs::exists(output)) {
      continue;
    }
    std::error_code absent;
    if (fs::equivalent(output, options.xyz_file, absent) ||
        fs::equivalent(output, options.nep_txt, absent)) {
      fail("{} is an input, and would be overwritten; choose another folder with -o",
           output.string());
    }
    if (holds_a_run && (job.name == "train" || job.name == "test")) {
      fail("{} belongs to a training run, and would be overwritten; choose another folder with -o",
           output.string());
    }
  }
}

}  // namespace

void run_prediction(const World& world, const PredictOptions& options) {
  const Stopwatch running;
  Model model;
  world.agree([&] { model = read_nep_txt(options.nep_txt); });
  const Device device(world, options.device);

  PredictionJob job{options.xyz_file, options.xyz, options.folder, set_name(options.xyz_file),
                    options.descriptors};
  job.options.elements = element_set(model.architecture.elements);
  job.options.elements_origin = fmt::format("the model {}", options.nep_txt);
  world.on_root([&] {
    refuse_to_overwrite(job, options);
    fs::create_directories(job.folder);
  });
  world.use_folder(job.folder);
  log_errors(options.xyz_file, predict_file(world, device, model, job));
  log::info("Wrote {} and the other .out files in {}", job.outputs()[0].string(),
            format_duration(running.seconds()));
}

}  // namespace nep
