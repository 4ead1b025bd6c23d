#pragma once

#include <filesystem>

#include "src/select/active_set.hpp"

namespace nep {

// A frame is a candidate if its grade is above `low` and at most `high`.
struct GradeWindow {
  double low, high;
};

struct Candidate {
  double grade;
  Frame frame;
  std::string text;  // its lines in the pool

  bool precedes(const Candidate& other) const {
    return grade != other.grade ? grade > other.grade : frame.number < other.frame.number;
  }
};

struct GradedPool {
  std::int64_t frames = 0, in_window = 0;
  double largest_grade = 0;
  // On rank 0: those with the highest grades, up to a million atoms.
  std::vector<Candidate> candidates;
};

// Grades every frame of the pool into `grades_file`, in bounded memory. Collective.
GradedPool grade_pool(const World& world, const Device& device, const Model& model,
                      const std::vector<Grader>& graders, const ActiveSet& set,
                      const FrameFile& pool, const GradeWindow& window,
                      const std::filesystem::path& grades_file);

}  // namespace nep
