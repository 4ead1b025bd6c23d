#include "src/report/predict_file.hpp"

#include <omp.h>

#include <algorithm>
#include <deque>

#include "src/base/parallel.hpp"
#include "src/comm/joined_file.hpp"
#include "src/engine/predictor.hpp"

namespace nep {
namespace {

// In the order of PredictionJob::outputs().
constexpr std::array row_kinds{&PredictionRows::energy, &PredictionRows::force,
                               &PredictionRows::virial, &PredictionRows::stress,
                               &PredictionRows::descriptor};

std::vector<Frame> next_frames(XyzReader& reader, std::int64_t atoms) {
  std::vector<Frame> frames;
  for (std::optional<Frame> frame; atoms > 0 && (frame = reader.next());) {
    atoms -= frame->atoms();
    frames.push_back(std::move(*frame));
  }
  return frames;
}

void append_rows(const std::vector<Frame>& frames, const std::vector<Prediction>& predictions,
                 DescriptorRows descriptors, PredictionRows& rows) {
  const std::size_t parts = std::min<std::size_t>(omp_get_max_threads(), frames.size());
  std::vector<PredictionRows> later(parts - 1);
  parallel_for(parts, [&](std::size_t part) {
    for (std::size_t i = frames.size() * part / parts; i < frames.size() * (part + 1) / parts;
         ++i) {
      (part == 0 ? rows : later[part - 1]).append(frames[i], predictions[i], descriptors);
    }
  });
  for (const PredictionRows& part : later) {
    rows.append(part);
  }
}

void write_rows(PredictionRows& rows, std::deque<JoinedFile>& files, std::size_t fewest_bytes) {
  for (std::size_t kind = 0; kind < files.size(); ++kind) {
    if (std::string& text = rows.*row_kinds[kind]; text.size() >= fewest_bytes) {
      files[kind].append(text);
      text.clear();
    }
  }
}

}  // namespace

std::vector<std::filesystem::path> PredictionJob::outputs() const {
  std::vector<std::filesystem::path> paths;
  for (const char* kind : {"energy", "force", "virial", "stress"}) {
    paths.push_back(folder / fmt::format("{}_{}.out", kind, name));
  }
  if (descriptors != DescriptorRows::none) {
    paths.push_back(folder / "descriptor.out");
  }
  return paths;
}

Errors predict_file(const World& world, const Device& device, const Model& model,
                    const PredictionJob& job) {
  constexpr std::size_t write_bytes = std::size_t(1) << 18U;
  XyzReader reader(own_range(world, job.xyz), job.options);
  Predictor predictor(device, model, {job.xyz});
  std::deque<JoinedFile> files;
  Errors errors;
  world.agree([&] {
    for (const std::filesystem::path& path : job.outputs()) {
      files.emplace_back(world, path);
    }
    PredictionRows rows;
    for (std::vector<Frame> frames;
         !(frames = next_frames(reader, predictor.part_atoms())).empty();) {
      const std::vector<Prediction> predictions =
          predictor.predict(frames, job.descriptors != DescriptorRows::none);
      for (std::size_t i = 0; i < frames.size(); ++i) {
        errors.add(frames[i], predictions[i]);
      }
      append_rows(frames, predictions, job.descriptors, rows);
      write_rows(rows, files, write_bytes);
    }
    write_rows(rows, files, 0);
  });
  judge_file(world, reader, job.notes);
  for (JoinedFile& file : files) {
    file.commit();
  }
  return world.sum_of(errors);
}

}  // namespace nep
