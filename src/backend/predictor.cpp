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

// The forces are apart, since the energy's size would hide their errors.
struct CheckedNumbers {
  std::vector<double> totals, forces;

  void add(const Prediction& prediction) {
    const auto atoms = double(prediction.forces.size());
    totals.push_back(prediction.energy / atoms);
    for (const double component : prediction.virial) {
      totals.push_back(component / atoms);
    }
    for (const Vector& force : prediction.forces) {
      forces.insert(forces.end(), force.begin(), force.end());
    }
  }
};

double radial_pairs_per_angular(const Architecture& architecture) {
  double most = 1;
  for (const Cutoff& cutoff : architecture.cutoffs) {
    most = std::max(most, std::pow(cutoff.radial / cutoff.angular, 3));
  }
  return most;
}

}  // namespace

XyzOptions options_for(const Model& model, const std::string& nep_txt, XyzOptions options) {
  options.elements = element_set(model.architecture.elements);
  options.elements_origin = fmt::format("the model {}", nep_txt);
  return options;
}

Predictor::Predictor(Processor processor, const Model& model, std::vector<std::string> files,
                     double gpu_memory)
    : is_on_gpu_(processor == Processor::gpu),
      preparer_(model.architecture, model.offsets, std::move(files)),
      shortest_(model.architecture.types()),
      evaluator_(make_evaluator(processor, model.architecture, Purpose::predict)),
      part_atoms_(is_on_gpu_                   ? 100'000
                  : omp_get_max_threads() == 1 ? 100
                                               : 2000 * omp_get_max_threads()),
      memory_(std::min(available_host_memory(), address_space_left())),
      gpu_memory_(gpu_memory),
      radial_pairs_per_angular_(radial_pairs_per_angular(model.architecture)) {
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
    refuse_size(*std::ranges::max_element(frames, {}, &Frame::atoms), "the memory");
  }
}

void Predictor::refuse_size(const Frame& frame, const std::string& memory) const {
  frame.header_place(preparer_.file_of(frame))
      .fail("the frame, of {} atoms, needs more than {} that this process has", frame.atoms(),
            memory);
}

// Refuses, before the memory is taken, a frame that certainly cannot fit.
PreparedFrame Predictor::prepare(const Frame& frame) const {
  constexpr double least_pair_bytes = 2 * sizeof(Pair);  // the back end has its own copy
  // A prediction keeps at least half of what a training step does.
  const double atom_bytes = is_on_gpu_ ? 0 : evaluator_->memory_needs().per_step_atom / 2;
  const double left = memory_ - atom_bytes * frame.atoms();
  if (left < 0) {
    refuse_size(frame, fmt::format("the {} of memory", format_bytes(memory_)));
  }
  PairLimits limits;
  if (left / least_pair_bytes < double(limits.pairs)) {
    limits.pairs = std::size_t(left / least_pair_bytes);
    limits.why_pairs = " that fit in this process's memory; with any memory the limit is 2^29";
  }
  return preparer_(frame, evaluator_->geometry(), limits);
}

// At least one. The GPU has yet to find the radial pairs, so their bytes are an estimate.
std::size_t Predictor::frames_that_fit_the_gpu(std::span<const PreparedFrame> frames) const {
  constexpr double headroom = 3;  // for that, and for an array's old copy while it grows
  const MemoryNeeds needs = evaluator_->memory_needs();
  double left = gpu_memory_ / headroom;
  std::size_t count = 0;
  for (; count < frames.size() && left >= 0; ++count) {
    left -= needs.per_frame + (needs.per_atom + needs.per_step_atom) * frames[count].atoms() +
            radial_pairs_per_angular_ * double(evaluator_->bytes_of(frames[count]));
  }
  return std::max<std::size_t>(1, left < 0 ? count - 1 : count);
}

// A file often starts with a perfect crystal, whose forces say nothing. So this takes several
// frames.
void Predictor::check_on_cpu(std::span<const Frame> frames, std::span<const Prediction> on_gpu) {
  constexpr int enough_atoms = 200;
  CheckedNumbers actual;
  CheckedNumbers expected;
  for (std::size_t i = 0; i < frames.size() && checker_; ++i) {
    const PreparedFrame prepared = preparer_(frames[i], checker_->geometry());
    expected.add(run(*checker_, {&prepared, 1}, false)[0]);
    actual.add(on_gpu[i]);
    checked_atoms_ += frames[i].atoms();
    if (checked_atoms_ > frames[i].atoms() && checked_atoms_ >= enough_atoms) {
      checker_.reset();
    }
  }
  check_against_cpu(actual.totals, expected.totals, "prediction");
  check_against_cpu(actual.forces, expected.forces, "prediction");
}

std::vector<Prediction> Predictor::predict_in_memory(std::span<const Frame> frames,
                                                     bool descriptors) {
  std::vector<PreparedFrame> prepared(frames.size());
  parallel_for(frames.size(), [&](std::size_t i) { prepared[i] = prepare(frames[i]); });
  std::vector<Prediction> predictions;
  for (std::span<const PreparedFrame> rest = prepared; !rest.empty();) {
    const std::size_t count = is_on_gpu_ ? frames_that_fit_the_gpu(rest) : rest.size();
    std::ranges::move(run(*evaluator_, rest.first(count), descriptors),
                      std::back_inserter(predictions));
    rest = rest.subspan(count);
  }
  if (checker_) {
    check_on_cpu(frames, predictions);
  }
  for (std::size_t i = 0; i < frames.size(); ++i) {
    predictions[i] = prepared[i].complete(predictions[i]);
    shortest_.add(prepared[i], prepared[i].angular_pairs);
  }
  return predictions;
}

}  // namespace nep
