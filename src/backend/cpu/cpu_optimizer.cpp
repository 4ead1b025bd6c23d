#include "src/backend/cpu/cpu_optimizer.hpp"

#include <algorithm>
#include <cstring>

namespace nep::cpu {

CpuOptimizer::CpuOptimizer(CpuEvaluator& evaluator, CpuGradient& gradient,
                           const std::vector<ParameterBlock>& blocks,
                           const std::vector<float>& state)
    : evaluator_(evaluator),
      gradient_(gradient),
      blocks_(evaluator.model().shape.types),
      state_(state) {
  NEP_ASSERT(state.size() * sizeof(float) >= sizeof(ClipState));
  for (const ParameterBlock& block : blocks) {
    NEP_ASSERT(block.state + block.state_size() <= std::ssize(state));
    (block.scope == Scope::all_centres ? common_blocks_ : blocks_[block.centre_type])
        .push_back(block);
    scratch_floats_ = std::max(scratch_floats_, block.scratch_size());
  }
}

void CpuOptimizer::train(std::span<const Step> steps, const LossSink& take_losses,
                         PhaseTimes& times) {
  std::vector<LossSums> sums;
  for (const Step& step : steps) {
    sums.assign(step.frames.size(), {});
    const float norm = gradient_.compute(step, sums);
    times.time("optimizer", [&] { update(step.update, norm); });
    take_losses(sums);
  }
}

ClipState CpuOptimizer::clip_state() {
  ClipState state{};
  std::memcpy(&state, state_.data(), sizeof state);
  return state;
}

void CpuOptimizer::update(const UpdateSettings& settings, float gradient_norm) {
  ClipState state = clip_state();
  const UpdateArrays arrays{.parameters = evaluator_.parameters_to_change(),
                            .gradient = gradient_.values(),
                            .state = state_.data(),
                            .clip = clip_factor(gradient_norm, settings, state),
                            .touched = gradient_.touched(),
                            .types = int(blocks_.size())};
  std::memcpy(state_.data(), &state, sizeof state);
  if (arrays.clip == 0) {
    return;
  }
  const auto update_if_due = [&](const ParameterBlock& block) {
    if (block.is_due(arrays.touched, arrays.types)) {
      evaluator_.kernels().update(block, settings, arrays,
                                  evaluator_.own_worker().scratch(scratch_floats_));
    }
  };
  gradient_.for_each_centre([&](const CpuGradient::Touched& touched) {
    std::ranges::for_each(blocks_[touched.centre], update_if_due);
  });
  gradient_.on_busy_threads(common_blocks_, update_if_due);
}

}  // namespace nep::cpu
