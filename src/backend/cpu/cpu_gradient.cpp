#include "src/backend/cpu/cpu_gradient.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "src/backend/cpu/cpu_optimizer.hpp"

namespace nep::cpu {

// Who works on which frames of a step, by their place in it.
struct CpuGradient::Assignment {
  std::vector<int> shared;  // too large a part of the step for one thread
  std::vector<std::vector<int>> by_thread;
};

CpuGradient::CpuGradient(CpuEvaluator& evaluator, AllReduce& ranks)
    : evaluator_(evaluator),
      ranks_(ranks),
      shape_(evaluator.model().shape),
      workers_(evaluator.workers()),
      gradient_(shape_.parameters()),
      touched_(std::size_t(shape_.types) * shape_.types) {
  for (Worker& worker : workers_) {
    worker.prepare_gradient();
  }
}

Gradient::Result CpuGradient::of(const Minibatch& batch) {
  std::vector<LossSums> sums(batch.frames.size());
  compute(batch, sums);
  return {sums, gradient_.to_vector()};
}

std::unique_ptr<Optimizer> CpuGradient::make_optimizer(const std::vector<ParameterBlock>& blocks,
                                                       const std::vector<float>& state) {
  return std::make_unique<CpuOptimizer>(evaluator_, *this, blocks, state);
}

float CpuGradient::compute(const Minibatch& batch, std::span<LossSums> sums) {
  NEP_ASSERT(sums.size() == batch.frames.size());
  find_touched(batch);
  add_gradients(batch, sums);
  sum_over_ranks();
  double* const totals = workers_[0].gradient_totals().data();
  for_each_centre([&](Touched& touched) {
    for_each_touched_range(shape_, touched.centre, touched.neighbours, [&](int first, int count) {
      touched.gradient_squares +=
          evaluator_.kernels().drain(totals + first, count, gradient_.data() + first);
    });
  });
  double squares = 0;
  for (const Touched& touched : centres_) {
    squares += touched.gradient_squares;
  }
  return float(std::sqrt(squares));
}

void CpuGradient::find_touched(const Minibatch& batch) {
  for (const Touched& touched : centres_) {
    for_each_touched_range(shape_, touched.centre, touched.neighbours, [&](int first, int count) {
      std::fill_n(gradient_.data() + first, count, 0.F);
    });
  }
  std::ranges::fill(touched_, 0);
  for (const int frame : batch.frames) {
    for (const int t : evaluator_.frame(frame).types) {
      for (const int u : evaluator_.frame(frame).types) {
        touched_[t * shape_.types + u] = 1;
      }
    }
  }
  ranks_.any(touched_);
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
CpuGradient::Assignment CpuGradient::assign(const std::vector<int>& frames) const {
  constexpr int fewest_shared_atoms = 2 * max_group_atoms;
  const auto cost = [&](int i) { return evaluator_.frame(frames[i]).cost(); };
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
    if (2 * cost(i) * threads > 3 * total &&
        evaluator_.frame(frames[i]).atoms() >= fewest_shared_atoms) {
      assignment.shared.push_back(i);
    } else {
      const auto least = std::ranges::min_element(loads);
      *least += cost(i);
      assignment.by_thread[least - loads.begin()].push_back(i);
    }
  }
  return assignment;
}

void CpuGradient::add_gradients(const Minibatch& batch, std::span<LossSums> sums) {
  const Assignment assignment = assign(batch.frames);
  busy_ = int(assignment.shared.empty()
                  ? std::clamp<std::size_t>(batch.frames.size(), 1, workers_.size())
                  : workers_.size());
  for_each_centre(
      [&](const Touched& touched) { evaluator_.transpose(touched.centre, touched.neighbours); });
#pragma omp parallel num_threads(busy_) if (busy_ > 1)
  {
    [[maybe_unused]] const SubnormalsAsZero mode;
    const int thread = omp_get_thread_num();
    const int threads = omp_get_num_threads();  // OMP_THREAD_LIMIT may grant fewer
    Worker& worker = evaluator_.own_worker();
    for (const int i : assignment.shared) {
      const LossSums result = worker.loss(evaluator_.model(), evaluator_.frame(batch.frames[i]),
                                          batch.loss, true, workers_.first(threads));
      if (thread == 0) {
        sums[i] = result;
      }
    }
    for (int list = thread; list < busy_; list += threads) {
      for (const int i : assignment.by_thread[list]) {
        sums[i] = worker.loss(evaluator_.model(), evaluator_.frame(batch.frames[i]), batch.loss,
                              true, {&worker, 1});
      }
    }
  }
  if (busy_ > 1) {
    for_each_centre([&](const Touched& touched) { sum_over_threads(touched); });
  }
}

void CpuGradient::sum_over_threads(const Touched& touched) {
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
void CpuGradient::sum_over_ranks() {
  if (ranks_.ranks() == 1) {
    return;
  }
  double* const totals = workers_[0].gradient_totals().data();
  message_.clear();
  for (const Touched& touched : centres_) {
    for_each_touched_range(shape_, touched.centre, touched.neighbours, [&](int first, int count) {
      message_.insert(message_.end(), totals + first, totals + first + count);
    });
  }
  ranks_.sum(message_);
  const double* next = message_.data();
  for (const Touched& touched : centres_) {
    for_each_touched_range(shape_, touched.centre, touched.neighbours, [&](int first, int count) {
      std::copy_n(std::exchange(next, next + count), count, totals + first);
    });
  }
}

}  // namespace nep::cpu
