#pragma once

#include "src/select/pool.hpp"

namespace nep {

struct Pick {
  std::size_t candidate;
  double grade;  // against the set with the earlier picks in it
};

// Takes the candidate with the highest grade, lets its atoms join a copy of the set, and grades the
// others again, until `count` are taken or none is above `least_grade`. Not collective.
std::vector<Pick> pick_frames(const Model& model, const std::vector<Grader>& graders,
                              const ActiveSet& set, const std::vector<Candidate>& candidates,
                              double least_grade, std::size_t count);

}  // namespace nep
