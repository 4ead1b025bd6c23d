#include "src/backend/cuda/cuda_evaluator.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/cuda/layout_of.hpp"
#include "src/backend/cuda/cuda_backend.hpp"
#include "src/backend/cuda/cuda_gradient.hpp"

namespace nep::cuda {

CudaEvaluator::CudaEvaluator(const Architecture& architecture)
    : shape_(architecture.shape()),
      layout_(layout_of(shape_)),
      stream_(queue_.stream()),
      launch_{stream_, multiprocessors() * launch_setting("NEP_CUDA_BLOCKS_PER_SM", 16, 64)},
      frames_(layout_),
      work_(layout_, frames_, stream_) {
  std::vector<Cutoffs> cutoffs;
  for (const auto [radial, angular] : cutoff_table(architecture)) {
    cutoffs.push_back({1 / radial, 1 / angular, radial * radial, angular * angular});
  }
  const std::size_t inputs = std::size_t(shape_.types) * shape_.descriptor_width();
  context_ = {.model = {.shape = shape_,
                        .parameters = parameters_.reserve(shape_.parameters(), stream_),
                        .mean = mean_.reserve(inputs, stream_),
                        .scale = scale_.reserve(inputs, stream_),
                        .transposed = nullptr},
              .cutoffs = cutoffs_.upload(cutoffs, stream_),
              .work = work_.on_device(),
              .fixed_sums = fixed_sums_.reserve(fixed_sum_count(shape_), stream_),
              .layout = layout_};
}

MemoryNeeds CudaEvaluator::memory_needs() const {
  // The parameters, the gradient in two forms, and the optimizer's state.
  constexpr double copies_of_the_parameters = 32;
  constexpr int most_usual_types = 8;  // in one frame; each gives an atom a slot
  const int slots = std::min(shape_.types, most_usual_types);
  const std::size_t scratch = frames_.moment_bytes({1, slots, {0, unsigned(slots), 0}});
  return {.for_model = double(shape_.parameters()) * sizeof(float) * copies_of_the_parameters,
          .per_frame = 400,
          .per_atom = double(48 + slots * sizeof(SlotCount)) +
                      double(sizeof(FrameTile)) / layout_.tile_atoms,
          .per_step_atom =
              double((layout_.row.size + 1) * sizeof(float) + scratch + 4 * sizeof(long long) +
                     sizeof(Vec3<float>) + sizeof(ForceSlope)) +
              double(sizeof(TileRecord) + tile_warps * sizeof(PairTotals)) / layout_.tile_atoms,
          .steps_frame_by_frame = false,
          .useful_window_atoms = 2e5};
}

std::size_t CudaEvaluator::bytes_of(const PreparedFrame& frame) const {
  const std::size_t angular_slots = std::min<std::size_t>(frame.slots(), 2 * frame.angular_pairs);
  return frames_.built_bytes(
      {frame.atoms(), int(frame.types.size()), {2 * frame.pairs.size(), angular_slots, 0}});
}

void CudaEvaluator::load(std::span<const PreparedFrame> frames, Keep keep) {
  Step all{{std::vector<int>(frames.size()), {}, 1}, {}};
  std::iota(all.frames.begin(), all.frames.end(), frames_.count());
  frames_.load(frames, stream_);
  work_.upload({&all, 1}, Build::nothing);
  check(count_pairs(launch_, context_), "count_pairs");
  const std::vector<PairCounts> counts = work_.pair_counts(frames.size());
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i].most_neighbours > max_neighbours || counts[i].pairs > 2 * max_frame_pairs) {
      frames[i].place.fail("the frame is past the limit of {} neighbours an atom, or 2^29 pairs",
                           max_neighbours);
    }
  }
  frames_.set_counts(counts);

  if (keep == Keep::pairs && !never_caching_) {
    frames_.allocate_cache(stream_);
    work_.upload({&all, 1}, Build::all);
    enqueue_building();
  } else {
    some_are_rebuilt_ = true;
  }
}

void CudaEvaluator::set_network(const Network& network) {
  parameters_.upload(network.parameters, stream_);
  mean_.upload(network.mean, stream_);
  scale_.upload(network.scale, stream_);
}

std::vector<float> CudaEvaluator::parameters() {
  return parameters_.download(shape_.parameters(), stream_);
}

std::vector<Prediction> CudaEvaluator::predict(std::span<const int> frames, bool descriptors) {
  const std::size_t atoms = run_forward(frames, {});
  const std::vector<FrameTotals> totals = work_.totals(frames.size());
  const std::vector<Vec3<float>> forces = work_.forces(atoms);
  const std::vector<float> inputs = work_.inputs(descriptors ? atoms : 0, shape_.descriptors);
  std::vector<Prediction> predictions(frames.size());
  for (std::size_t i = 0, first = 0; i < frames.size(); ++i) {
    Prediction& prediction = predictions[i];
    const std::size_t count = frames_.size_of(frames[i]).atoms;
    prediction.energy = totals[i].energy;
    std::ranges::copy(totals[i].virial, prediction.virial.begin());
    for (const Vec3<float>& force : std::span(forces).subspan(first, count)) {
      prediction.forces.push_back({force.x, force.y, force.z});
    }
    if (descriptors) {
      const float* const rows = inputs.data() + first * shape_.descriptors;
      prediction.descriptors.assign(rows, rows + count * shape_.descriptors);
    }
    first += count;
  }
  return predictions;
}

std::vector<LossSums> CudaEvaluator::evaluate(std::span<const int> frames,
                                              const LossSettings& loss) {
  run_forward(frames, loss);
  return work_.sums(frames.size());
}

// Returns the number of atoms.
std::size_t CudaEvaluator::run_forward(std::span<const int> frames, const LossSettings& loss) {
  const Step step{{{frames.begin(), frames.end()}, loss, 1}, {}};
  const std::size_t atoms = work_.upload({&step, 1}, Build::uncached).most_atoms;
  enqueue_forward(false);
  return atoms;
}

void CudaEvaluator::enqueue_building() {
  queue_.queued(build_pairs(launch_, context_), "build_pairs");
  queue_.queued(build_moments(launch_, context_), "build_moments");
}

void CudaEvaluator::enqueue_forward(bool training) {
  if (some_are_rebuilt_) {
    enqueue_building();
  }
  queue_.queued(forward(launch_, context_, training), "forward");
  queue_.queued(pair_forces(launch_, context_), "pair_forces");
  queue_.queued(frame_losses(launch_, context_, training), "frame_losses");
}

void CudaEvaluator::enqueue_backward() {
  queue_.queued(moment_tangents(launch_, context_), "moment_tangents");
  queue_.queued(backward(launch_, context_), "backward");
}

std::unique_ptr<Gradient> CudaEvaluator::make_gradient(AllReduce& ranks) {
  return std::make_unique<CudaGradient>(*this, ranks);
}

std::unique_ptr<Evaluator> make_evaluator(const Architecture& architecture, Purpose /*purpose*/) {
  return std::make_unique<CudaEvaluator>(architecture);
}

}  // namespace nep::cuda
