#pragma once

#include "src/backend/cpu/cpu_gradient.hpp"
#include "src/backend/optimizer.hpp"

namespace nep::cpu {

class CpuOptimizer final : public Optimizer {
 public:
  CpuOptimizer(CpuEvaluator& evaluator, CpuGradient& gradient,
               const std::vector<ParameterBlock>& blocks, const std::vector<float>& state);

  void train(std::span<const Step> steps, const LossSink& take_losses, PhaseTimes& times) override;
  std::vector<float> state() override { return state_.to_vector(); }
  ClipState clip_state() override;

 private:
  void update(const UpdateSettings& settings, float gradient_norm);

  CpuEvaluator& evaluator_;
  CpuGradient& gradient_;
  std::vector<std::vector<ParameterBlock>> blocks_;  // by centre type
  std::vector<ParameterBlock> common_blocks_;        // of Scope::all_centres
  int scratch_floats_ = 0;
  AlignedFloats state_;
};

}  // namespace nep::cpu
