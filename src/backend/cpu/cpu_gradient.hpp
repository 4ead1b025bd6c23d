#pragma once

#include "src/backend/cpu/cpu_evaluator.hpp"
#include "src/backend/cpu/subnormals.hpp"
#include "src/backend/gradient.hpp"

namespace nep::cpu {

class CpuGradient final : public Gradient {
 public:
  // The types that share a frame with one centre type in the present batch, on any rank.
  struct Touched {
    int centre;
    std::vector<int> neighbours;
    double gradient_squares = 0;
  };

  CpuGradient(CpuEvaluator& evaluator, AllReduce& ranks);

  Result of(const Minibatch& batch) override;
  std::unique_ptr<Optimizer> make_optimizer(const std::vector<ParameterBlock>& blocks,
                                            const std::vector<float>& state) override;

  // The rest is for the optimizer. This fills values() and touched(), and returns the norm.
  float compute(const Minibatch& batch, std::span<LossSums> sums);
  const float* values() const { return gradient_.data(); }
  const std::uint8_t* touched() const { return touched_.data(); }  // [t][u]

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

 private:
  struct Assignment;

  void find_touched(const Minibatch& batch);
  Assignment assign(const std::vector<int>& frames) const;
  void add_gradients(const Minibatch& batch, std::span<LossSums> sums);
  void sum_over_threads(const Touched& touched);
  void sum_over_ranks();

  CpuEvaluator& evaluator_;
  AllReduce& ranks_;
  Shape shape_;
  std::span<Worker> workers_;
  int busy_ = 1;  // workers in the present step
  AlignedFloats gradient_;
  std::vector<std::uint8_t> touched_;
  std::vector<Touched> centres_;
  std::vector<double> message_;
};

}  // namespace nep::cpu
