#include "src/engine/predictor.hpp"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "src/base/parallel.hpp"
#include "src/model/nep_txt.hpp"

namespace nep {
namespace {

std::vector<Prediction> run(Engine& engine, std::span<const PreparedFrame> frames,
                            bool descriptors) {
  std::vector<int> all(frames.size());
  std::iota(all.begin(), all.end(), 0);
  engine.unload_from(0);
  engine.load(frames, Keep::pairs);
  return engine.predict(all, descriptors);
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

Model read_model(const World& world, const std::string& nep_txt) {
  Model model;
  world.agree([&] { model = read_nep_txt(nep_txt); });
  return model;
}

XyzOptions options_for(const Model& model, const std::string& nep_txt, XyzOptions options) {
  options.elements = element_set(model.architecture.elements);
  options.elements_origin = fmt::format("the model {}", nep_txt);
  return options;
}

Predictor::Predictor(const Device& device, const Model& model, std::vector<std::string> files,
                     On where)
    : is_on_gpu_(device.is_gpu() && where == On::device),
      preparer_(model.architecture, model.offsets, std::move(files)),
      shortest_(model.architecture.types()),
      engine_(is_on_gpu_ ? device.make_engine(model.architecture, Purpose::predict)
                         : device.make_cpu_engine(model.architecture, Purpose::predict)),
      part_atoms_(is_on_gpu_                   ? 100'000
                  : omp_get_max_threads() == 1 ? 100
                                               : 2000 * omp_get_max_threads()) {
  engine_->set_network(model.network);
  if (is_on_gpu_) {
    checker_ = device.make_cpu_engine(model.architecture, Purpose::predict);
    checker_->set_network(model.network);
  }
}

std::vector<Prediction> Predictor::predict(std::span<const Frame> frames, bool descriptors) {
  std::vector<PreparedFrame> prepared(frames.size());
  parallel_for(frames.size(),
               [&](std::size_t i) { prepared[i] = preparer_(frames[i], engine_->geometry()); });
  std::vector<Prediction> predictions = run(*engine_, prepared, descriptors);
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

void check_against_cpu(std::span<const double> of_gpu, std::span<const double> of_cpu,
                       const char* what) {
  double largest = 0;
  for (const double value : of_cpu) {
    largest = std::max(largest, std::abs(value));
  }
  for (std::size_t i = 0; i < of_cpu.size(); ++i) {
    if (std::isfinite(of_cpu[i]) && !(std::abs(of_gpu[i] - of_cpu[i]) <= 1e-2 * largest + 1e-4)) {
      fail(
          "the GPU's {} disagrees with the CPU's: {:g} against {:g}. Its results cannot be "
          "trusted; --device cpu runs without it",
          what, of_gpu[i], of_cpu[i]);
    }
  }
}

}  // namespace nep
