#include "src/engine/cpu_engine.hpp"

#include <omp.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "src/base/parallel.hpp"
#include "src/engine/cpu_worker.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace nep::cpu {
namespace {

// Decaying averages reach subnormal numbers, which x86 handles a hundred times more slowly.
class SubnormalsAsZero {
#ifdef __x86_64__
 public:
  SubnormalsAsZero() { _mm_setcsr(saved_ | 0x8040U); }
  SubnormalsAsZero(const SubnormalsAsZero&) = delete;
  SubnormalsAsZero& operator=(const SubnormalsAsZero&) = delete;
  ~SubnormalsAsZero() { _mm_setcsr(saved_); }

 private:
  unsigned saved_ = _mm_getcsr();
#endif
};

class CpuEngine final : public Engine {
 public:
  CpuEngine(const World& world, const Architecture& architecture, Purpose purpose,
            const Kernels& kernels)
      : world_(world),
        kernels_(kernels),
        shape_(architecture.shape()),
        packer_(architecture, purpose, kernels),
        workers_(omp_get_max_threads(), Worker(kernels, shape_)),
        transposed_(TransposedLayout{shape_}.size()),
        touched_(std::size_t(shape_.types) * shape_.types) {}

  Geometry geometry() const override { return Geometry::pairs; }
  std::size_t bytes_of(const PreparedFrame& frame) const override {
    return packer_.bytes_of(frame);
  }

  void load(std::span<const PreparedFrame> frames, Keep /*keep*/) override {
    const std::size_t first = frames_.size();
    frames_.resize(first + frames.size());
    parallel_for(frames.size(),
                 [&](std::size_t i) { frames_[first + i] = packer_.pack(frames[i]); });
  }

  void unload_from(int first) override { frames_.resize(first); }

  void set_network(const Network& network) override {
    parameters_ = AlignedFloats(network.parameters);
    mean_ = AlignedFloats(network.mean);
    scale_ = AlignedFloats(network.scale);
    all_transposed_ = false;
  }

  std::vector<float> parameters() override { return parameters_.to_vector(); }

  std::vector<Prediction> predict(std::span<const int> frames, bool descriptors) override {
    transpose_all();
    std::vector<Prediction> predictions(frames.size());
    parallel_for(frames.size(), [&](std::size_t i) {
      [[maybe_unused]] const SubnormalsAsZero mode;
      predictions[i] = own_worker().predict(model(), frames_[frames[i]], descriptors);
    });
    return predictions;
  }

  std::vector<LossSums> evaluate(std::span<const int> frames, const LossSettings& loss) override {
    transpose_all();
    std::vector<LossSums> sums(frames.size());
    parallel_for(frames.size(), [&](std::size_t i) {
      [[maybe_unused]] const SubnormalsAsZero mode;
      sums[i] = own_worker().loss(model(), frames_[frames[i]], loss, false, {&own_worker(), 1});
    });
    return sums;
  }

  void set_optimizer(const std::vector<ParameterBlock>& blocks,
                     const std::vector<float>& state) override {
    blocks_.assign(shape_.types, {});
    common_blocks_.clear();
    update_scratch_ = 0;
    for (const ParameterBlock& block : blocks) {
      (block.scope == Scope::all_centres ? common_blocks_ : blocks_[block.centre_type])
          .push_back(block);
      update_scratch_ = std::max(update_scratch_, block.scratch_size());
    }
    state_ = AlignedFloats(state);
    gradient_.grow_to(shape_.parameters());
    for (Worker& worker : workers_) {
      worker.prepare_gradient();
    }
  }

  std::vector<float> optimizer_state() override { return state_.to_vector(); }

  ClipState clip_state() override {
    ClipState state{};
    std::memcpy(&state, state_.data(), sizeof state);
    return state;
  }

  std::vector<LossSums> train(std::span<const Step> steps) override {
    std::vector<LossSums> sums;
    all_transposed_ = false;
    for (const Step& step : steps) {
      const std::size_t first = sums.size();
      sums.resize(first + step.frames.size());
      find_touched(step);
      add_gradients(step, std::span(sums).subspan(first));
      sum_over_ranks();
      timed_parts().time("optimizer", [&] { update(step.update); });
    }
    return sums;
  }

  std::vector<float> gradient() override { return gradient_.to_vector(); }

 private:
  // The types that share a frame with one centre type in the present batch, on any rank.
  struct Touched {
    int centre;
    std::vector<int> neighbours;
    double gradient_squares = 0;
  };

  // Who works on which frames of a step, by their place in it.
  struct Assignment {
    std::vector<int> shared;  // too large a part of the step for one thread
    std::vector<std::vector<int>> of_thread;
  };

  ModelView model() const {
    return {shape_, parameters_.data(), mean_.data(), scale_.data(), transposed_.data()};
  }

  Worker& own_worker() { return workers_[omp_get_thread_num()]; }

  // Calls body(item) for each item, on as many threads as worked on the gradient.
  template <class Item, class Body>
  void on_busy_threads(std::vector<Item>& items, Body body) {
#pragma omp parallel num_threads(busy_) if (busy_ > 1 && items.size() > 1)
    {
      [[maybe_unused]] const SubnormalsAsZero mode;
      for (std::size_t i = omp_get_thread_num(); i < items.size(); i += omp_get_num_threads()) {
        body(items[i]);
      }
    }
  }

  template <class Body>
  void for_each_centre(Body body) {
    on_busy_threads(centres_, body);
  }

  template <class Types>
  void transpose(int t, const Types& neighbours) {
    kernels_.transpose_network(model(), t, transposed_.data());
    for (const int u : neighbours) {
      kernels_.transpose_pair(model(), t, u, transposed_.data());
    }
  }

  void transpose_all() {
    std::vector<int> types(shape_.types);
    std::iota(types.begin(), types.end(), 0);
    for (int t = 0; t < shape_.types && !all_transposed_; ++t) {
      transpose(t, types);
    }
    all_transposed_ = true;
  }

  void find_touched(const Step& step) {
    for (const Touched& touched : centres_) {
      for_each_touched_range(shape_, touched.centre, touched.neighbours, [&](int first, int count) {
        std::fill_n(gradient_.data() + first, count, 0.F);
      });
    }
    std::ranges::fill(touched_, 0);
    for (const int frame : step.frames) {
      for (const int t : frames_[frame].types) {
        for (const int u : frames_[frame].types) {
          touched_[t * shape_.types + u] = 1;
        }
      }
    }
    world_.reduce_any(touched_);
    centres_.clear();
    for (int t = 0; t < shape_.types; ++t) {
      if (touched_[t * shape_.types + t] != 0) {
        Touched& touched = centres_.emplace_back(Touched{t, {}});
        for (int u = 0; u < shape_.types; ++u) {
          if (touched_[t * shape_.types + u] != 0) {
            touched.neighbours.push_back(u);
          }
        }
      }
    }
  }

  // The costliest frame goes to the thread with the least work, and so on.
  Assignment assign(const std::vector<int>& frames) const {
    constexpr int fewest_shared_atoms = 2 * max_group_atoms;
    const auto cost = [&](int i) { return frames_[frames[i]].cost(); };
    const auto threads = std::int64_t(workers_.size());
    std::vector<int> order(frames.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), cost);
    std::int64_t total = 0;
    for (const int i : order) {
      total += cost(i);
    }
    Assignment assignment{{}, std::vector<std::vector<int>>(threads)};
    std::vector<std::int64_t> loads(threads);
    for (const int i : order) {
      if (2 * cost(i) * threads > 3 * total && frames_[frames[i]].atoms() >= fewest_shared_atoms) {
        assignment.shared.push_back(i);
      } else {
        const auto least = std::ranges::min_element(loads);
        *least += cost(i);
        assignment.of_thread[least - loads.begin()].push_back(i);
      }
    }
    return assignment;
  }

  void add_gradients(const Step& step, std::span<LossSums> sums) {
    const Assignment assignment = assign(step.frames);
    busy_ = int(assignment.shared.empty()
                    ? std::clamp<std::size_t>(step.frames.size(), 1, workers_.size())
                    : workers_.size());
    for_each_centre([&](const Touched& touched) { transpose(touched.centre, touched.neighbours); });
#pragma omp parallel num_threads(busy_) if (busy_ > 1)
    {
      [[maybe_unused]] const SubnormalsAsZero mode;
      const int thread = omp_get_thread_num();
      const int threads = omp_get_num_threads();  // OMP_THREAD_LIMIT may grant fewer
      Worker& worker = own_worker();
      for (const int i : assignment.shared) {
        const LossSums result = worker.loss(model(), frames_[step.frames[i]], step.loss, true,
                                            std::span(workers_).first(threads));
        if (thread == 0) {
          sums[i] = result;
        }
      }
      for (int list = thread; list < busy_; list += threads) {
        for (const int i : assignment.of_thread[list]) {
          sums[i] = worker.loss(model(), frames_[step.frames[i]], step.loss, true, {&worker, 1});
        }
      }
    }
    if (busy_ > 1) {
      for_each_centre([&](const Touched& touched) { sum_over_threads(touched); });
    }
  }

  void sum_over_threads(const Touched& touched) {
    double* const totals = workers_[0].gradient_totals().data();
    for (int thread = 1; thread < busy_; ++thread) {
      double* const other = workers_[thread].gradient_totals().data();
      for_each_touched_range(shape_, touched.centre, touched.neighbours, [&](int first, int count) {
        for (int i = first; i < first + count; ++i) {
          totals[i] += std::exchange(other[i], 0);
        }
      });
    }
  }

  // Only what the batch touched travels: with many elements, that is a small part.
  void sum_over_ranks() {
    if (world_.size() == 1) {
      return;
    }
    const auto wait = world_.waiting_in("the gradient's all-reduce");
    double* const totals = workers_[0].gradient_totals().data();
    message_.clear();
    for (const Touched& touched : centres_) {
      for_each_touched_range(shape_, touched.centre, touched.neighbours, [&](int first, int count) {
        message_.insert(message_.end(), totals + first, totals + first + count);
      });
    }
    world_.reduce(World::Reduce::sum, message_);
    const double* next = message_.data();
    for (const Touched& touched : centres_) {
      for_each_touched_range(shape_, touched.centre, touched.neighbours, [&](int first, int count) {
        std::copy_n(std::exchange(next, next + count), count, totals + first);
      });
    }
  }

  void update(const UpdateSettings& settings) {
    double* const totals = workers_[0].gradient_totals().data();
    for_each_centre([&](Touched& touched) {
      for_each_touched_range(shape_, touched.centre, touched.neighbours, [&](int first, int count) {
        touched.gradient_squares += kernels_.drain(totals + first, count, gradient_.data() + first);
      });
    });
    double squares = 0;
    for (const Touched& touched : centres_) {
      squares += touched.gradient_squares;
    }
    ClipState state = clip_state();
    const UpdateArrays arrays{
        parameters_.data(), gradient_.data(),
        state_.data(),      clip_factor(float(std::sqrt(squares)), settings, state),
        touched_.data(),    shape_.types};
    std::memcpy(state_.data(), &state, sizeof state);
    if (arrays.clip == 0) {
      return;
    }
    const auto update_if_due = [&](const ParameterBlock& block) {
      if (arrays.is_due(block)) {
        kernels_.update(block, settings, arrays, own_worker().scratch(update_scratch_));
      }
    };
    for_each_centre([&](const Touched& touched) {
      std::ranges::for_each(blocks_[touched.centre], update_if_due);
    });
    on_busy_threads(common_blocks_, update_if_due);
  }

  const World& world_;
  const Kernels& kernels_;
  Shape shape_;
  FramePacker packer_;
  std::vector<PackedFrame> frames_;
  std::vector<Worker> workers_;
  int busy_ = 1;  // workers in the present step

  AlignedFloats parameters_, mean_, scale_, transposed_;
  bool all_transposed_ = false;

  std::vector<std::vector<ParameterBlock>> blocks_;  // by centre type
  std::vector<ParameterBlock> common_blocks_;        // of Scope::all_centres
  int update_scratch_ = 0;
  AlignedFloats state_, gradient_;
  std::vector<std::uint8_t> touched_;  // [t][u]
  std::vector<Touched> centres_;
  std::vector<double> message_;
};

}  // namespace

std::unique_ptr<Engine> make_engine(const World& world, const Architecture& architecture,
                                    Purpose purpose, const Kernels& kernels) {
  return std::make_unique<CpuEngine>(world, architecture, purpose, kernels);
}

}  // namespace nep::cpu
