#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <optional>
#include <thread>
#include <utility>

#include "src/base/stopwatch.hpp"
#include "src/base/text.hpp"
#include "src/comm/nccl_sum.hpp"
#include "src/engine/cuda_backend.hpp"
#include "src/engine/cuda_work.hpp"

namespace nep::cuda {
namespace {

// scripts/gpu-check sweeps the launch shapes through these variables.
int launch_setting(const char* name, int usual, int most) {
  const char* const text = std::getenv(name);
  return int(std::clamp<std::int64_t>(text != nullptr ? parse_integer(text).value_or(usual) : usual,
                                      1, most));
}

Launch launch_on(cudaStream_t stream) {
  int device = 0;
  int multiprocessors = 0;
  check(cudaGetDevice(&device), "cudaGetDevice");
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device),
        "cudaDeviceGetAttribute");
  return {stream, multiprocessors * launch_setting("NEP_CUDA_BLOCKS_PER_SM", 8, 64),
          launch_setting("NEP_CUDA_WARPS", 4, 8), 2 * multiprocessors,
          32 * launch_setting("NEP_CUDA_UPDATE_WARPS", 16, 16)};
}

class CudaEngine final : public Engine {
 public:
  CudaEngine(const World& world, const Architecture& architecture, Purpose purpose)
      : world_(world),
        shape_(architecture.shape()),
        owned_stream_(new_stream()),
        stream_(owned_stream_.get()),
        launch_(launch_on(stream_)),
        frames_(shape_),
        work_(shape_, frames_, launch_) {
    std::vector<Cutoffs> cutoffs;
    for (const auto [radial, angular] : cutoff_table(architecture)) {
      cutoffs.push_back({1 / radial, 1 / angular, radial * radial, angular * angular});
    }
    const std::size_t inputs = std::size_t(shape_.types) * shape_.descriptor_width();
    const std::size_t weights =
        std::size_t(shape_.types) * shape_.neurons * padded(shape_.descriptors);
    context_ = {
        {shape_, parameters_.reserve(shape_.parameters(), stream_), mean_.reserve(inputs, stream_),
         scale_.reserve(inputs, stream_), transposed_.reserve(weights, stream_)},
        cutoffs_.upload(cutoffs, stream_),
        work_.on_device(),
        fixed_sums_.reserve(fixed_sum_count(shape_), stream_)};
    if (purpose == Purpose::train) {
      // One sum outside the graph lets NCCL make its connections, which it may not do in a capture.
      const auto wait = world.waiting_in("NCCL's first all-reduce");
      nccl_.emplace(world);
      sum_over_ranks();
      wait_for_stream();
    }
  }

  Geometry geometry() const override { return Geometry::bins; }

  std::size_t bytes_of(const PreparedFrame& frame) const override {
    const std::size_t angular_slots = std::min<std::size_t>(frame.slots(), 2 * frame.angular_pairs);
    return frames_.built_bytes(
        {frame.atoms(), int(frame.types.size()), 0, {2 * frame.pairs.size(), angular_slots, 0}});
  }

  void load(std::span<const PreparedFrame> frames, Keep keep) override {
    Step all{std::vector<int>(frames.size()), {}, {}, 1};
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
      graph_.reset();
    }
  }

  void unload_from(int first) override { frames_.unload_from(first); }

  void set_network(const Network& network) override {
    parameters_.upload(network.parameters, stream_);
    mean_.upload(network.mean, stream_);
    scale_.upload(network.scale, stream_);
  }

  std::vector<float> parameters() override {
    return parameters_.download(shape_.parameters(), stream_);
  }

  std::vector<Prediction> predict(std::span<const int> frames, bool descriptors) override {
    const std::size_t atoms = run_forward(frames, {});
    const std::vector<FrameTotals> totals = work_.totals(frames.size());
    const std::vector<Vec3<float>> forces = work_.forces(atoms);
    const std::vector<float> inputs = work_.inputs(descriptors ? atoms : 0);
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

  std::vector<LossSums> evaluate(std::span<const int> frames, const LossSettings& loss) override {
    run_forward(frames, loss);
    return work_.sums(frames.size());
  }

  void set_optimizer(const std::vector<ParameterBlock>& blocks,
                     const std::vector<float>& state) override {
    graph_.reset();
    int scratch_floats = 0;
    for (const ParameterBlock& block : blocks) {
      scratch_floats = std::max(scratch_floats, block.scratch_size());
    }
    state_size_ = state.size();
    optimizer_ = {blocks_.upload(blocks, stream_),
                  {},
                  parameters_.data(),
                  gradient_.reserve(shape_.parameters(), stream_),
                  state_.upload(state, stream_),
                  touched_.reserve(std::size_t(shape_.types) * shape_.types, stream_),
                  handover_.reserve(1, stream_),
                  scratch_.reserve(std::size_t(scratch_floats) * launch_.update_blocks, stream_),
                  scratch_floats};
    for (const ParameterBlock& block : blocks) {
      ++optimizer_.blocks_of_scope[int(block.scope)];
    }
  }

  std::vector<float> optimizer_state() override { return state_.download(state_size_, stream_); }

  ClipState clip_state() override {
    ClipState state{};
    std::memcpy(&state, state_.download(sizeof state / sizeof(float), stream_).data(),
                sizeof state);
    return state;
  }

  // The host queues all the steps, and waits once.
  std::vector<LossSums> train(std::span<const Step> steps) override {
    const auto wait = world_.waiting_in("the training steps and their NCCL all-reduce");
    const std::size_t entries = work_.upload(steps, Build::uncached).entries;
    if (!graph_ && !timing_kernels_) {
      capture_step();
    }
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (timing_kernels_) {
        enqueue_step();
      } else {
        check(cudaGraphLaunch(graph_.get(), stream_), "launching a step");
      }
    }
    wait_for_stream();
    return work_.sums(entries);
  }

  std::vector<float> gradient() override {
    return gradient_.download(shape_.parameters(), stream_);
  }

 private:
  using Build = WorkBuffers::Build;

  // Returns the number of atoms.
  std::size_t run_forward(std::span<const int> frames, const LossSettings& loss) {
    const Step step{{frames.begin(), frames.end()}, loss, {}, 1};
    const std::size_t atoms = work_.upload({&step, 1}, Build::uncached).most_atoms;
    enqueue_forward(false);
    return atoms;
  }

  cudaError_t sum_over_ranks() {
    nccl_->enqueue(fixed_sums_.data(), fixed_sum_count(shape_), stream_);
    return cudaSuccess;
  }

  // Checks a launch, and on request waits for it and books its time.
  void queued(cudaError_t status, const char* kernel) {
    check(status, kernel);
    if (timing_now_) {
      check(cudaStreamSynchronize(stream_), kernel);
      timed_parts()[fmt::format("kernel {}", kernel)] += std::exchange(since_kernel_, {}).seconds();
    }
  }

  void enqueue_building() {
    queued(build_pairs(launch_, context_), "build_pairs");
    queued(build_moments(launch_, context_), "build_moments");
  }

  void enqueue_forward(bool training) {
    if (some_are_rebuilt_) {
      enqueue_building();
    }
    queued(transpose_weights(launch_, context_, transposed_.data()), "transpose_weights");
    queued(forward(launch_, context_), "forward");
    queued(frame_losses(launch_, context_, training), "frame_losses");
  }

  void enqueue_step() {
    timing_now_ = timing_kernels_;
    since_kernel_ = {};
    enqueue_forward(true);
    queued(backward(launch_, context_), "backward");
    queued(network_gradient(launch_, context_), "network_gradient");
    queued(sum_over_ranks(), "all_reduce");
    queued(update(launch_, context_, optimizer_), "update");
    timing_now_ = false;
  }

  void capture_step() {
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal), "starting a capture");
    enqueue_step();
    cudaGraph_t captured = nullptr;
    check(cudaStreamEndCapture(stream_, &captured), "ending a capture");
    const Owned<cudaGraph_t, cudaGraphDestroy> graph(captured);
    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiateWithFlags(&executable, captured, 0),
          "instantiating the step's graph");
    graph_.reset(executable);
  }

  // Polls, so that a failed network is noticed.
  void wait_for_stream() {
    cudaError_t status = cudaSuccess;
    while ((status = cudaStreamQuery(stream_)) == cudaErrorNotReady) {
      nccl_->poll();
      std::this_thread::yield();
    }
    check(status, "a training step");
  }

  const World& world_;
  Shape shape_;
  Owned<cudaStream_t, cudaStreamDestroy> owned_stream_;
  cudaStream_t stream_;
  Launch launch_;
  Context context_{};
  OptimizerView optimizer_{};
  FrameTable frames_;
  WorkBuffers work_;

  DeviceArray<float> parameters_, mean_, scale_, transposed_;
  DeviceArray<Cutoffs> cutoffs_;
  DeviceArray<unsigned long long> fixed_sums_;

  bool some_are_rebuilt_ = false;

  DeviceArray<ParameterBlock> blocks_;
  DeviceArray<float> gradient_, state_, scratch_;
  DeviceArray<std::uint8_t> touched_;
  DeviceArray<UpdateHandover> handover_;
  std::size_t state_size_ = 0;

  // Both are for scripts/gpu-check.
  const bool never_caching_ = std::getenv("NEP_CUDA_REBUILD") != nullptr;
  // Runs the kernels one by one, without the graph, and books their times.
  const bool timing_kernels_ = std::getenv("NEP_CUDA_TIME_KERNELS") != nullptr;
  bool timing_now_ = false;
  Stopwatch since_kernel_;

  std::optional<NcclSum> nccl_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph_;  // after nccl_, so that it goes first
};

}  // namespace

std::unique_ptr<Engine> make_engine(const World& world, const Architecture& architecture,
                                    Purpose purpose) {
  return std::make_unique<CudaEngine>(world, architecture, purpose);
}

}  // namespace nep::cuda
