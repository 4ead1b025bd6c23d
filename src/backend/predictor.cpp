#include "src/backend/predictor.hpp"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "src/base/host_memory.hpp"
#include "src/base/parallel.hpp"
#include "src/base/text.hpp"

namespace nep {
namespace {

std::vector<Prediction> run(Evaluator& evaluator, std::span<const PreparedFrame> frames,
                            bool descriptors) {
  std::vector<int> all(frames.size());
  std::iota(all.begin(), all.end(), 0);
  evaluator.unload_from(0);
  evaluator.load(frames, Keep::pairs);
  return evaluator.predict(all, descriptors);
}

std::vector<double> numbers_of(const Prediction& prediction) {
  const auto atoms = double(prediction.forces.size());
  std::vector<double> numbers{prediction.energy / atoms};
  for (const double component : prediction.virial) {
    numbers.push_back(component / atoms);
  }
  for (const Vector& force : prediction.forces) {
    numbers.insert(numbers.end(), force.begin(), force.end());
  }
  return numbers;
}

}  // namespace

XyzOptions options_for(const Model& model, const std::string& nep_txt, XyzOptions options) {
  options.elements = element_set(model.architecture.elements);
  options.elements_origin = fmt::format("the model {}", nep_txt);
  return options;
}

Predictor::Predictor(Processor processor, const Model& model, std::vector<std::string> files)
    : is_on_gpu_(processor == Processor::gpu),
      preparer_(model.architecture, model.offsets, std::move(files)),
      shortest_(model.architecture.types()),
      evaluator_(make_evaluator(processor, model.architecture, Purpose::predict)),
      part_atoms_(is_on_gpu_                   ? 100'000
                  : omp_get_max_threads() == 1 ? 100
                                               : 2000 * omp_get_max_threads()),
      memory_(available_host_memory()) {
  evaluator_->set_network(model.network);
  if (is_on_gpu_) {
    checker_ = make_evaluator(Processor::cpu, model.architecture, Purpose::predict);
    checker_->set_network(model.network);
  }
}

std::vector<Prediction> Predictor::predict(std::span<const Frame> frames, bool descriptors) {
  try {
    return predict_in_memory(frames, descriptors);
  } catch (const std::bad_alloc&) {
    refuse_size(*std::ranges::max_element(frames, {}, &Frame::atoms));
  }
}

void Predictor::refuse_size(const Frame& frame) const {
  frame.header_place(preparer_.file_of(frame))
      .fail("the frame, of {} atoms, needs more than the {} of memory that this process has",
            frame.atoms(), format_bytes(memory_));
}

// Refuses, before the memory is taken, a frame that certainly cannot fit.
PreparedFrame Predictor::prepare(const Frame& frame) const {
  constexpr double least_pair_bytes = 2 * sizeof(Pair);  // the back end has its own copy
  // A prediction keeps at least half of what a training step does.
  const double atom_bytes = is_on_gpu_ ? 0 : evaluator_->memory_needs().per_step_atom / 2;
  const double left = memory_ - atom_bytes * frame.atoms();
  if (left < 0) {
    refuse_size(frame);
  }
  PairLimits limits;
  if (left / least_pair_bytes < double(limits.pairs)) {
    limits.pairs = std::size_t(left / least_pair_bytes);
    limits.why_pairs = " that fit in this process's memory; with any memory the limit is 2^29";
  }
  return preparer_(frame, evaluator_->geometry(), limits);
}

std::vector<Prediction> Predictor::predict_in_memory(std::span<const Frame> frames,
                                                     bool descriptors) {
  std::vector<PreparedFrame> prepared(frames.size());
  parallel_for(frames.size(), [&](std::size_t i) { prepared[i] = prepare(frames[i]); });
  std::vector<Prediction> predictions = run(*evaluator_, prepared, descriptors);
  if (checker_ && !frames.empty()) {
    const PreparedFrame first = preparer_(frames[0], checker_->geometry());
    const Prediction expected = run(*checker_, {&first, 1}, false)[0];
    check_against_cpu(numbers_of(predictions[0]), numbers_of(expected), "prediction");
    checker_.reset();
  }
  for (std::size_t i = 0; i < frames.size(); ++i) {
    predictions[i] = prepared[i].complete(predictions[i]);
    shortest_.add(prepared[i], prepared[i].angular_pairs);
  }
  return predictions;
}

}  // namespace nep
