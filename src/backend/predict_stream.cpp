#include "src/backend/predict_stream.hpp"

#include <omp.h>

#include <future>

namespace nep {
namespace {

PredictedPart read_part(XyzReader& reader, std::int64_t atoms, bool texts) {
  PredictedPart part;
  std::string text;
  for (std::optional<Frame> frame; atoms > 0 && (frame = reader.next(texts ? &text : nullptr));) {
    atoms -= frame->atoms();
    part.frames.push_back(std::move(*frame));
    if (texts) {
      part.texts.push_back(text);
    }
  }
  return part;
}

}  // namespace

void predict_stream(XyzReader& reader, Predictor& predictor, const StreamOptions& options,
                    const std::function<void(PredictedPart&)>& consume) {
  const auto read = [&] { return read_part(reader, predictor.part_atoms(), options.texts); };
  if (!predictor.is_on_gpu()) {  // the cores have enough to do
    for (PredictedPart part; !(part = read()).frames.empty(); consume(part)) {
      part.predictions = predictor.predict(part.frames, options.descriptors);
    }
    return;
  }

  std::future<void> consuming = std::async(std::launch::deferred, [] {});
  for (PredictedPart part = read(); !part.frames.empty();) {
    std::future<PredictedPart> reading = std::async(std::launch::async, read);
    part.predictions = predictor.predict(part.frames, options.descriptors);
    consuming.get();
    consuming = std::async(std::launch::async, [&consume, threads = omp_get_max_threads(),
                                                part = std::move(part)]() mutable {
      omp_set_num_threads(threads);  // a new thread starts with OpenMP's default
      consume(part);
    });
    part = reading.get();
  }
  consuming.get();
}

}  // namespace nep
