#include "src/output/predict_file.hpp"

#include <omp.h>

#include <algorithm>
#include <deque>

#include "src/analysis/suspects.hpp"
#include "src/backend/predict_stream.hpp"
#include "src/base/parallel.hpp"
#include "src/output/worst_file.hpp"
#include "src/parallel/joined_file.hpp"

namespace nep {
namespace {

struct RowFile {
  std::filesystem::path path;
  int kind;  // in PredictionRows::text
};

std::vector<RowFile> row_files(const PredictionJob& job) {
  std::vector<RowFile> files;
  files.reserve(PredictionRows::kinds);
  for (int kind = 0; kind < target::count; ++kind) {
    files.push_back({job.folder / fmt::format("{}_{}.out", targets[kind].name, job.name), kind});
  }
  if (job.rows.descriptors != DescriptorRows::none) {
    files.push_back({job.folder / "descriptor.out", PredictionRows::descriptor});
  }
  if (job.rows.xyz) {
    files.push_back({job.folder / fmt::format("predicted_{}.xyz", job.name), PredictionRows::xyz});
  }
  return files;
}

std::filesystem::path worst_path(const PredictionJob& job) {
  return job.folder / fmt::format("worst_{}.tsv", job.name);
}

// The files that have rows for each frame.
class RowOutput {
 public:
  RowOutput(const World& world, const PredictionJob& job)
      : options_(job.rows), kinds_(row_files(job)) {
    for (const RowFile& file : kinds_) {
      files_.emplace_back(world, file.path);
    }
  }

  void append(const PredictedPart& part) {
    constexpr std::size_t write_bytes = std::size_t(1) << 16U;
    const std::size_t frames = part.frames.size();
    const std::size_t shares = std::min<std::size_t>(omp_get_max_threads(), frames);
    std::vector<PredictionRows> later(shares - 1);
    parallel_for(shares, [&](std::size_t share) {
      for (std::size_t i = frames * share / shares; i < frames * (share + 1) / shares; ++i) {
        (share == 0 ? rows_ : later[share - 1])
            .append(part.frames[i], part.predictions[i], options_);
      }
    });
    for (const PredictionRows& share : later) {
      rows_.append(share);
    }
    flush(write_bytes);
  }

  void flush(std::size_t fewest_bytes = 0) {
    for (std::size_t i = 0; i < files_.size(); ++i) {
      if (std::string& text = rows_.text[kinds_[i].kind]; text.size() >= fewest_bytes) {
        files_[i].append(text);
        text.clear();
      }
    }
  }

  // Collective.
  void commit() { std::ranges::for_each(files_, &JoinedFile::commit); }

 private:
  RowOptions options_;
  std::vector<RowFile> kinds_;
  std::deque<JoinedFile> files_;
  PredictionRows rows_;
};

}  // namespace

std::vector<std::filesystem::path> PredictionJob::outputs() const {
  std::vector<std::filesystem::path> paths;
  std::ranges::transform(row_files(*this), std::back_inserter(paths), &RowFile::path);
  paths.push_back(worst_path(*this));
  return paths;
}

std::vector<std::filesystem::path> PredictionJob::unwanted_outputs() const {
  PredictionJob fullest = *this;
  fullest.rows = {.descriptors = DescriptorRows::atom, .xyz = true};
  std::vector<std::filesystem::path> paths = fullest.outputs();
  for (const std::filesystem::path& wanted : outputs()) {
    std::erase(paths, wanted);
  }
  return paths;
}

PredictedFile predict_file(const World& world, const Device& device, const Model& model,
                           const PredictionJob& job, PhaseTimes& times) {
  XyzReader reader(own_range(world, job.xyz), job.options);
  Predictor predictor(device.processor(), model, {job.xyz}, device.gpu_memory());
  std::optional<RowOutput> output;
  Assessment assessment(model);
  TrialFrames trial_frames(job.for_a_verdict);
  world.agree([&] {
    output.emplace(world, job);
    predict_stream(reader, predictor, {job.rows.descriptors != DescriptorRows::none},
                   [&](const PredictedPart& part) {
                     times.time("report", [&] {
                       for (std::size_t i = 0; i < part.frames.size(); ++i) {
                         assessment.add(part.frames[i], part.predictions[i]);
                         trial_frames.consider(part.frames[i], part.predictions[i]);
                       }
                     });
                     times.time("writing", [&] { output->append(part); });
                   });
    output->flush();
  });
  judge_file(world, reader, job.notes);
  times.time("writing", [&] { output->commit(); });

  return times.time("report", [&] {
    assessment.join(world);
    trial_frames.join(world);
    PredictedFile result{{job.title, std::move(assessment), {}, {}},
                         predictor.shortest_distances(),
                         std::move(trial_frames)};
    world.reduce(World::Reduce::min, result.shortest.squares());
    JudgedSet& judged = result.judged;
    judged.worst = judged.assessment.worst_frames();
    judged.findings =
        find_suspect_labels(judged.assessment, job.original.empty() ? job.xyz : job.original);
    world.on_root([&] { write_file(worst_path(job), format_worst_file(judged.worst)); });
    return result;
  });
}

void log_judgement(const JudgedSet& set) {
  log_errors(set.name, set.assessment.errors());
  log_findings(set.findings);
}

Verdict verdict_for(const Model& model, const TrialFrames& frames, const Errors& errors,
                    const std::vector<Crystal>& probes, std::optional<TrainingWork> training) {
  ForceFit fit;
  if (const ErrorSum& forces = errors.of[target::force]; forces.count > 0) {
    fit = {.mean_error = forces.mae(),
           .rms_prediction = std::sqrt(forces.prediction_squares / forces.count)};
  }
  return verdict_on(
      run_trials(model, frames.to_heat(), probes.empty() ? frames.crystals() : probes, training),
      fit);
}

}  // namespace nep
