#include "src/output/run_files.hpp"

#include <omp.h>
#include <spdlog/fmt/chrono.h>

#include <algorithm>

#include "src/backend/predictor.hpp"
#include "src/base/log.hpp"
#include "src/base/output_file.hpp"
#include "src/base/text.hpp"
#include "src/model/nep_txt.hpp"
#include "src/output/loss_file.hpp"
#include "src/output/predict_file.hpp"
#include "src/prepare/fine_tuning.hpp"
#include "src/train/held_back.hpp"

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

std::string format_element_pairs(const Architecture& architecture,
                                 const ShortestDistances& shortest) {
  std::string text = "first\tsecond\tshortest_distance\n";
  for (int t = 0; t < architecture.types(); ++t) {
    for (int u = t; u < architecture.types(); ++u) {
      text += fmt::format("{}\t{}\t{:.3f}\n", element_symbol(architecture.elements[t]),
                          element_symbol(architecture.elements[u]), shortest.between(t, u));
    }
  }
  return text;
}

}  // namespace

RunFiles::RunFiles(const Machine& machine, const Config& config, const OutputFolder& folder,
                   const TrainingRun& run, Checkpoint identity, const FramesRead& read,
                   PhaseTimes& times)
    : world_(machine.world),
      device_(machine.device),
      config_(config),
      folder_(folder),
      run_(run),
      identity_(std::move(identity)),
      xyz_(read.xyz),
      copies_(world_, config.options, read, folder),
      times_(times) {
  world_.on_root([&] {
    if (!fs::exists(folder_ / "nep.in")) {
      write_file(folder_ / "nep.in", format_model_keywords(run_.model, run_.plan.separate_offsets));
    }
  });
  folder_.write("element_pairs.tsv",
                [&] { return format_element_pairs(run_.model.architecture, run_.shortest); });
}

void RunFiles::write_losses(const TrainState& state) const {
  folder_.write("loss.out", [&] {
    return format_loss_file(state.epochs, config_.request.dialect, run_.plan.test.exists());
  });
}

Report RunFiles::report_of(const TrainState& state) const {
  const TrainingPlan& plan = run_.plan;
  Report report;
  report.title = "NEP training on " + config_.options.train_xyz;
  report.epochs = state.epochs;
  report.has_test = plan.test.exists();
  if (!state.schedule.stage_starts.empty()) {
    report.stage2_epoch = state.schedule.stage_starts[0];
  }
  report.audit = run_.audit;
  report.settings = list_settings(identity_.settings);
  return report;
}

void RunFiles::write_progress(const TrainState& state) const {
  write_losses(state);
  folder_.write("report.html", [&] {
    return times_.time("report", [&] {
      Report report = report_of(state);
      report.status = fmt::format("After {} of {}; the errors of the model follow at the end.",
                                  state.epochs.size(), counted(run_.plan.recipe.epochs, "epoch"));
      report.is_live = true;
      return format_report(report);
    });
  });
}

Model RunFiles::model_with(const Network& network) const {
  Model model = run_.model;
  model.network = network;
  return model;
}

void RunFiles::write_model(const std::string& name, const Network& network) const {
  folder_.write(name, [&] { return format_nep_txt(model_with(network)); });
}

void RunFiles::write_main_model(const Network& network) const {
  folder_.write("nep_format1.txt", [&] { return format_nep_format1(model_with(network)); });
  write_model("nep.txt", network);
}

void RunFiles::write_checkpoint(TrainProgress progress, bool finished) const {
  Checkpoint checkpoint = identity_;
  checkpoint.progress = std::move(progress);
  checkpoint.finished = finished;
  folder_.write_checkpoint(checkpoint);
}

void RunFiles::save(Trainer& trainer) const {
  write_checkpoint(trainer.progress());
  write_main_model(trainer.present_network());
  write_progress(trainer.state());
}

void RunFiles::write_copies_if_due(Trainer& trainer) const {
  const SavedCopies& copies = config_.copies;
  const Recipe& recipe = run_.plan.recipe;
  const auto done = std::ssize(trainer.state().epochs);
  const double interval = copies.interval * (copies.is_a_share ? recipe.epochs : 1);
  if (interval > 0 && done % std::max<std::int64_t>(1, std::llround(interval)) == 0) {
    write_model(copies.dated ? fmt::format("nep_y{:%Y_m%m_d%d_h%H_m%M_s%S}_generation{}.txt",
                                           fmt::gmtime(std::time(nullptr)), done)
                             : fmt::format("nep_gen{}.txt", done),
                trainer.present_network());
  }
  if (done == last_common_epoch(recipe) && !trainer.is_done()) {
    Checkpoint checkpoint = identity_;
    checkpoint.progress = trainer.progress();
    checkpoint.progress.last_good.reset();
    folder_.write_checkpoint(checkpoint, file_name::decay_checkpoint);
  }
}

Findings RunFiles::write_final_models(Trainer& trainer) const {
  const TrainState& state = trainer.state();
  const Network last = trainer.finished_network(trainer.progress().state.parameters);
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
  write_main_model(chosen);
  write_losses(state);
  if (const auto objection = run_.model.architecture.format1_objection()) {
    log::info("The newest GPUMD will not read nep_format1.txt: {}", objection->text);
  }
  return find_held_back_frames(world_, trainer, run_.backend->store, chosen, config_.xyz_files());
}

Judgement RunFiles::write_predictions(const TrainState& state, const Findings& held_back,
                                      const std::vector<Crystal>& probes) const {
  const TrainOptions& options = config_.options;
  const Model saved = read_model(world_, folder_ / "nep.txt");
  Report report = report_of(state);
  std::map<std::string, Errors> errors;
  const auto predict = [&](Source source, const std::string& name, const char* title) {
    const PredictionJob job{.xyz = copies_.path(source),
                            .options = xyz_,
                            .folder = folder_.path(),
                            .name = name,
                            .title = title,
                            .notes = Notes::quiet,
                            .original = copies_.shown_name(source),
                            .for_a_verdict = source == Source::training};
    PredictedFile predicted = predict_file(world_, device_, saved, job, times_);
    errors[name] = predicted.judged.assessment.errors();
    report.sets.push_back(std::move(predicted.judged));
    return predicted.trial_frames;
  };
  const TrialFrames trial_frames = predict(Source::training, "train", "Training set");
  constexpr int cores_like_a_gpu = 300;
  const TrainingWork work{.atom_steps = errors["train"].atoms * double(state.epochs.size()),
                          .cores = double(world_.size()) *
                                   (device_.is_gpu() ? cores_like_a_gpu : omp_get_max_threads())};
  world_.on_root([&] {
    report.verdict = times_.time(
        "verdict", [&] { return verdict_for(saved, trial_frames, errors["train"], probes, work); });
    log_verdict(*report.verdict);
  });
  log_judgement(report.sets.back());
  log_findings(held_back);
  std::ranges::copy(held_back, std::back_inserter(report.audit.findings));
  if (run_.plan.test.exists()) {
    predict(Source::test, "test", options.valid_ratio ? "Validation set" : "Test set");
    log_judgement(report.sets.back());
  }
  if (!options.replay.empty()) {
    report_forgetting(saved, errors);
  }
  folder_.write("report.html", [&] {
    return times_.time("report", [&] {
      report.status = fmt::format("Finished after {}. The errors are those of nep.txt.",
                                  counted(std::ssize(state.epochs), "epoch"));
      report.stability = scan_stability(saved, run_.shortest, trial_frames.to_compress());
      log_stability(report.stability);
      return format_report(report);
    });
  });
  return {report.verdict.value_or(Verdict()), errors};
}

void RunFiles::report_forgetting(const Model& model, std::map<std::string, Errors>& errors) const {
  Model parent = adapt_model(*config_.parent, model.architecture.elements);
  parent.offsets = run_.model.offsets;
  const Errors before = errors_of(world_, device_, parent, run_.unreplayed, config_.xyz_files());
  const Errors after = errors_of(world_, device_, model, run_.unreplayed, config_.xyz_files());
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
