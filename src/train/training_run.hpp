#pragma once

#include <memory>

#include "src/train/inputs.hpp"
#include "src/train/offset_fit.hpp"
#include "src/train/survey.hpp"
#include "src/train/trainer.hpp"

namespace nep {

// From frames as they were read to a back end that is ready for the first step. Collective.
class TrainingRun {
 public:
  // With `earlier`, the offsets and the inputs' normalization are that checkpoint's.
  TrainingRun(const World& world, const Device& device, const Settings& settings, Frames frames,
              const Recipe& recipe, const Checkpoint& earlier, PhaseTimes& times);

  const TrainingPlan& plan() const { return plan_; }
  const Survey& survey() const { return survey_; }
  const Audit& audit() const { return audit_; }
  FrameStore& store() { return *store_; }
  Gradient& gradient() { return *gradient_; }
  // The starting model; any other network of the run can take its network's place.
  const Model& model() const { return model_; }
  // Replayed frames that training does not see, on this run's energy zero.
  const std::vector<Frame>& held_back() const { return held_back_; }

  // Compares one batch's gradient with the CPU's, and stops if they disagree.
  void check_gpu_gradient();

 private:
  std::vector<Frame> deal(std::vector<Frame> training) const;
  void number_frames(const std::vector<Frame>& training, std::size_t test_frames);
  void choose_model(const std::vector<int>& elements, bool compositions_differ);
  void run_audit(std::span<const Frame> frames, const OffsetFit& fit);
  void fit_offsets(std::span<const Frame> training, const OffsetFit& fit);
  void shift_replayed_energies(std::span<Frame> frames,
                               const std::vector<double>& old_offsets) const;
  void set_neighbour_counts();
  void find_unseen_pairs();
  void start_network(const Checkpoint& earlier);
  void set_pace(const Frames& frames);
  bool is_inherited(int type) const;

  const World& world_;
  const Device& device_;
  const Settings& settings_;
  TrainingPlan plan_;
  Model model_;
  Survey survey_;
  Audit audit_;
  std::vector<Frame> held_back_;
  std::unique_ptr<Evaluator> evaluator_;
  std::unique_ptr<AllReduce> all_reduce_;
  std::unique_ptr<Gradient> gradient_;
  std::optional<FrameStore> store_;
};

}  // namespace nep
