#include "src/output/run_files.hpp"

#include <spdlog/fmt/chrono.h>

#include <algorithm>

#include "src/backend/predictor.hpp"
#include "src/base/log.hpp"
#include "src/base/output_file.hpp"
#include "src/base/text.hpp"
#include "src/model/nep_txt.hpp"
#include "src/output/loss_file.hpp"
#include "src/output/predict_file.hpp"
#include "src/train/fine_tuning.hpp"
#include "src/train/validation_split.hpp"

namespace nep {
namespace fs = std::filesystem;
namespace {

std::string format_model_keywords(const Model& model, bool has_offset_neuron) {
  Architecture architecture = model.architecture;
  architecture.neurons += has_offset_neuron ? 1 : 0;
  std::string text = "# The model of nep.txt. output.log has the training settings.\n";
  for (const auto& [name, value] : list_settings(architecture)) {
    text += name.starts_with("zbl") ? "" : fmt::format("{} {}\n", name, value);
  }
  if (const std::optional<Zbl>& zbl = architecture.zbl) {
    text += zbl->table.empty() ? fmt::format("zbl {}\n", zbl->outer)
                               : "# The ZBL table is at the end of nep.txt.\n";
    if (zbl->typewise_factor) {
      text += fmt::format("use_typewise_cutoff_zbl {}\n", *zbl->typewise_factor);
    }
  }
  return text;
}

std::string format_element_pairs(const Architecture& architecture, const Survey& survey) {
  std::string text = "first\tsecond\tshortest_distance\n";
  for (int t = 0; t < architecture.types(); ++t) {
    for (int u = t; u < architecture.types(); ++u) {
      text += fmt::format("{}\t{}\t{:.3f}\n", element_symbol(architecture.elements[t]),
                          element_symbol(architecture.elements[u]), survey.shortest.between(t, u));
    }
  }
  return text;
}

}  // namespace

RunFiles::RunFiles(const World& world, const Device& device, const Settings& settings,
                   const OutputFolder& folder, TrainingRun& run, XyzOptions xyz, SettingList listed,
                   PhaseTimes& times)
    : world_(world),
      device_(device),
      settings_(settings),
      folder_(folder),
      run_(run),
      xyz_(std::move(xyz)),
      listed_(std::move(listed)),
      times_(times) {}

void RunFiles::link_input(const std::string& input, const char* name) const {
  world_.on_root([&] {
    const fs::path link = folder_ / name;
    if (input.empty() || folder_.is_input(link) || fs::is_regular_file(fs::symlink_status(link))) {
      return;
    }
    std::error_code without_links;  // on such a file system the folder does without
    fs::remove(link, without_links);
    fs::create_symlink(fs::relative(input, folder_.path()), link, without_links);
  });
}

void RunFiles::write_inputs(const std::vector<bool>& is_validation) const {
  const TrainOptions& options = settings_.options;
  if (options.valid_ratio) {
    write_split(world_, options.train_xyz, xyz_, is_validation, folder_.path());
  } else {
    link_input(options.train_xyz, "train.xyz");
    link_input(options.test_xyz, "test.xyz");
  }
  world_.on_root([&] {
    if (!fs::exists(folder_ / "nep.in")) {
      write_file(folder_ / "nep.in",
                 format_model_keywords(run_.model(), run_.plan().separate_offsets));
    }
  });
  folder_.write("element_pairs.tsv",
                [&] { return format_element_pairs(run_.model().architecture, run_.survey()); });
}

void RunFiles::write_losses(const TrainState& state) const {
  folder_.write("loss.out", [&] {
    return format_loss_file(state.epochs, settings_.nep_in.dialect(), run_.plan().test.exists());
  });
}

Report RunFiles::report_of(const TrainState& state) const {
  const TrainingPlan& plan = run_.plan();
  Report report;
  report.title = "NEP training on " + settings_.options.train_xyz;
  report.epochs = state.epochs;
  report.has_test = plan.test.exists();
  if (state.schedule.stage2_step >= 0) {
    report.stage2_epoch = double(state.schedule.stage2_step) /
                          std::ceil(plan.training.counts.frames / plan.recipe.global_batch);
  }
  report.audit = run_.audit();
  report.settings = listed_;
  return report;
}

void RunFiles::write_progress(const TrainState& state) const {
  write_losses(state);
  folder_.write("report.html", [&] {
    return times_.time("report", [&] {
      Report report = report_of(state);
      report.status = fmt::format("After {} of {}; the errors of the model follow at the end.",
                                  state.epochs.size(), counted(run_.plan().recipe.epochs, "epoch"));
      report.is_live = true;
      return format_report(report);
    });
  });
}

void RunFiles::write_model(const std::string& name, const Network& network) const {
  folder_.write(name, [&] {
    Model model = run_.model();
    model.network = network;
    return format_nep_txt(model);
  });
}

void RunFiles::write_checkpoint(Trainer& trainer) const {
  folder_.write_checkpoint(trainer.checkpoint());
  write_model("nep.txt", trainer.present_network());
  write_progress(trainer.state());
}

void RunFiles::write_decay_checkpoint(Trainer& trainer) const {
  Checkpoint checkpoint = trainer.checkpoint();
  checkpoint.last_good.reset();
  folder_.write_checkpoint(checkpoint, file_name::decay_checkpoint);
}

void RunFiles::write_copy_if_due(Trainer& trainer) const {
  const NepIn& nep_in = settings_.nep_in;
  const KeywordLine* const line = nep_in.find("save_potential");
  if (line == nullptr || line->integer(0, 0) == 0) {
    return;
  }
  // In GPUMD's dialect the interval is a share of `generation`, and becomes that share of the
  // epochs.
  constexpr int default_generations = 100'000;
  double epochs = line->integer(0, 0);
  if (nep_in.dialect() == Dialect::gpumd) {
    epochs *= double(run_.plan().recipe.epochs) /
              std::max(1, nep_in.integer("generation").value_or(default_generations));
  }
  const auto done = std::ssize(trainer.state().epochs);
  if (done % std::max<std::int64_t>(1, std::llround(epochs)) == 0) {
    const bool dated = line->count() > 1 && line->flag(1);
    write_model(dated ? fmt::format("nep_y{:%Y_m%m_d%d_h%H_m%M_s%S}_generation{}.txt",
                                    fmt::gmtime(std::time(nullptr)), done)
                      : fmt::format("nep_gen{}.txt", done),
                trainer.present_network());
  }
}

void RunFiles::write_final_models(Trainer& trainer) const {
  const TrainState& state = trainer.state();
  const Network last = trainer.finished_network(run_.store().evaluator().parameters());
  write_model("nep_final.txt", last);
  Network chosen = last;
  if (state.averaged_epochs > 0) {
    chosen = trainer.finished_network(state.average_parameters);
    write_model("nep_average.txt", chosen);
  }
  trainer.record_final(chosen);
  write_model("nep_best.txt", state.best_parameters == chosen.parameters
                                  ? chosen
                                  : trainer.finished_network(state.best_parameters));
  write_model("nep.txt", chosen);
  write_losses(state);
}

std::map<std::string, Errors> RunFiles::write_predictions(const TrainState& state) const {
  const TrainOptions& options = settings_.options;
  const Model saved = read_model(world_, folder_ / "nep.txt");
  Report report = report_of(state);
  std::map<std::string, Errors> errors;
  const auto predict = [&](const std::string& name, const std::string& given, const char* title) {
    const std::string path = options.valid_ratio ? (folder_ / (name + ".xyz")).string() : given;
    PredictedFile predicted =
        predict_file(world_, device_, saved,
                     {path, xyz_, folder_.path(), name, title, {}, Notes::quiet}, times_);
    errors[name] = predicted.judged.assessment.errors();
    report.sets.push_back(std::move(predicted.judged));
    return predicted.to_compress;
  };
  const std::vector<Frame> to_compress = predict("train", options.train_xyz, "Training set");
  if (run_.plan().test.exists()) {
    predict("test", options.test_xyz, options.valid_ratio ? "Validation set" : "Test set");
  }
  if (!options.replay.empty()) {
    report_forgetting(saved, errors);
  }
  folder_.write("report.html", [&] {
    return times_.time("report", [&] {
      report.status = fmt::format("Finished after {}. The errors are those of nep.txt.",
                                  counted(std::ssize(state.epochs), "epoch"));
      report.stability = scan_stability(saved, run_.survey().shortest, to_compress);
      log_stability(report.stability);
      return format_report(report);
    });
  });
  return errors;
}

void RunFiles::report_forgetting(const Model& model, std::map<std::string, Errors>& errors) const {
  Model parent = adapt_model(*settings_.parent, model.architecture.elements);
  parent.offsets = run_.model().offsets;
  const Errors before = errors_of(world_, device_, parent, run_.held_back(), settings_.xyz_files());
  const Errors after = errors_of(world_, device_, model, run_.held_back(), settings_.xyz_files());
  if (before.frames == 0) {
    return;
  }
  log_errors("Replay frames held back from training, before", before);
  log_errors("Replay frames held back from training, after", after);
  log::info("Forgetting: their force RMSE is {:.2f} times what it was",
            after.of[target::force].rmse() / before.of[target::force].rmse());
  errors["replay_before"] = before;
  errors["replay_after"] = after;
}

}  // namespace nep
