#pragma once

#include <filesystem>

#include "src/select/active_set.hpp"
#include "src/select/training_geometries.hpp"

namespace nep {

// A frame is a candidate if its grade is above `low` and at most `high`, and it is neither a
// training frame nor collapsed.
struct CandidateRule {
  double low, high;
  const TrainingGeometries& training;
  bool keep_collapsed;
};

struct Candidate {
  double grade;
  Frame frame;
  std::string text;  // its lines in the pool

  bool precedes(const Candidate& other) const {
    return grade != other.grade ? grade > other.grade : frame.number < other.frame.number;
  }
};

// Of new frames that are drawn like the training set, a few in a hundred are above it.
inline constexpr double unfamiliar_grade = 2;

struct GradedPool {
  std::int64_t frames = 0, eligible = 0;
  std::int64_t trained_on = 0, collapsed = 0;  // that were passed over despite their grades
  std::int64_t unfamiliar = 0;  // with a grade above unfamiliar_grade, whatever the rule
  double largest_grade = 0;
  // On rank 0: those with the highest grades, up to a million atoms.
  std::vector<Candidate> candidates;
};

// Grades every frame of the pool into `grades_file`, in bounded memory. Collective.
GradedPool grade_pool(const World& world, const Device& device, const Model& model,
                      const std::vector<Grader>& graders, const ActiveSet& set,
                      const FrameFile& pool, const CandidateRule& rule,
                      const std::filesystem::path& grades_file);

}  // namespace nep
