#include "src/train/frame_store.hpp"

#include <numeric>

#include "src/backend/predictor.hpp"
#include "src/base/parallel.hpp"

namespace nep {

LossSums sum_of(std::span<const LossSums> parts, LossSums total) {
  for (const LossSums& part : parts) {
    total += part;
  }
  return total;
}

FrameStore::FrameStore(Evaluator& evaluator, FramePreparer preparer, std::vector<Frame> frames,
                       int cached, std::int64_t window_atoms)
    : evaluator_(evaluator),
      preparer_(std::move(preparer)),
      frames_(std::move(frames)),
      resident_(evaluator.geometry() == Geometry::bins ? int(frames_.size()) : cached),
      window_atoms_(window_atoms) {
  const auto load_range = [&](int start, int end, Keep keep) {
    for_each_part(
        end - start, window_atoms_, [&](std::size_t i) { return frames_[start + i].atoms(); },
        [&](std::size_t first, std::size_t count) {
          std::vector<int> part(count);
          std::iota(part.begin(), part.end(), start + int(first));
          load(part, keep);
        });
  };
  load_range(0, cached, Keep::pairs);
  load_range(cached, resident_, Keep::positions);
}

void FrameStore::load(std::span<const int> frames, Keep keep) {
  std::vector<PreparedFrame> prepared(frames.size());
  parallel_for(frames.size(), [&](std::size_t i) {
    prepared[i] = preparer_(frames_[frames[i]], evaluator_.geometry());
  });
  evaluator_.load(prepared, keep);
}

// Returns the frames' numbers in the evaluator.
std::vector<int> FrameStore::make_resident(std::span<const int> frames) {
  std::vector<int> numbers;
  std::vector<int> missing;
  for (const int frame : frames) {
    numbers.push_back(frame < resident_ ? frame : resident_ + int(missing.size()));
    if (frame >= resident_) {
      missing.push_back(frame);
    }
  }
  if (!missing.empty()) {
    evaluator_.unload_from(resident_);
    load(missing, Keep::pairs);
  }
  return numbers;
}

void FrameStore::in_parts(
    std::span<const int> frames,
    const std::function<void(std::span<const int>, std::span<const int>)>& work) {
  for_each_part(
      frames.size(), window_atoms_, [&](std::size_t i) { return frames_[frames[i]].atoms(); },
      [&](std::size_t first, std::size_t count) {
        work(frames.subspan(first, count), make_resident(frames.subspan(first, count)));
      });
}

void FrameStore::train(Optimizer& optimizer, std::span<const Step> steps, const VisitLosses& visit,
                       PhaseTimes& times) {
  std::vector<int> frames;
  frames.reserve(frames_in(steps));
  for (const Step& step : steps) {
    frames.insert(frames.end(), step.frames.begin(), step.frames.end());
  }
  std::span<const int> unvisited = frames;
  const LossSink take_losses = [&](std::span<const LossSums> sums) {
    visit(unvisited.first(sums.size()), sums);
    unvisited = unvisited.subspan(sums.size());
  };
  if (resident_ == std::ssize(frames_)) {
    optimizer.train(steps, take_losses, times);
    return;
  }

  const auto atoms_to_rebuild = [&](std::size_t step) {
    std::int64_t atoms = 0;
    for (const int frame : steps[step].frames) {
      atoms += frame < resident_ ? 0 : frames_[frame].atoms();
    }
    return atoms;
  };
  for_each_part(steps.size(), window_atoms_, atoms_to_rebuild,
                [&](std::size_t first, std::size_t count) {
                  const std::span<const Step> part = steps.subspan(first, count);
                  const std::vector<int> numbers = make_resident(unvisited.first(frames_in(part)));
                  std::vector<Step> window(part.begin(), part.end());
                  auto next = numbers.begin();
                  for (Step& step : window) {
                    for (int& frame : step.frames) {
                      frame = *next++;
                    }
                  }
                  optimizer.train(window, take_losses, times);
                });
}

std::vector<float> FrameStore::gradient_of(Gradient& gradient, Minibatch batch) {
  batch.frames = make_resident(batch.frames);
  return gradient.of(batch).values;
}

std::vector<LossSums> FrameStore::evaluate(std::span<const int> frames, const LossSettings& loss) {
  std::vector<LossSums> all;
  in_parts(frames, [&](std::span<const int> /*part*/, std::span<const int> numbers) {
    const std::vector<LossSums> sums = evaluator_.evaluate(numbers, loss);
    all.insert(all.end(), sums.begin(), sums.end());
  });
  return all;
}

void FrameStore::for_each_inputs(
    std::span<const int> frames,
    const std::function<void(const Frame&, const std::vector<float>&)>& visit) {
  in_parts(frames, [&](std::span<const int> part, std::span<const int> numbers) {
    const std::vector<Prediction> predictions = evaluator_.predict(numbers, true);
    for (std::size_t i = 0; i < part.size(); ++i) {
      visit(frames_[part[i]], predictions[i].descriptors);
    }
  });
}

}  // namespace nep
