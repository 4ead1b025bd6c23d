#include "src/backend/predictor.hpp"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "src/base/parallel.hpp"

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
                                               : 2000 * omp_get_max_threads()) {
  evaluator_->set_network(model.network);
  if (is_on_gpu_) {
    checker_ = make_evaluator(Processor::cpu, model.architecture, Purpose::predict);
    checker_->set_network(model.network);
  }
}

std::vector<Prediction> Predictor::predict(std::span<const Frame> frames, bool descriptors) {
  std::vector<PreparedFrame> prepared(frames.size());
  parallel_for(frames.size(),
               [&](std::size_t i) { prepared[i] = preparer_(frames[i], evaluator_->geometry()); });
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
