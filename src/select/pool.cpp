#include "src/select/pool.hpp"

#include <spdlog/fmt/compile.h>
#include <spdlog/fmt/fmt.h>

#include "src/base/bytes.hpp"
#include "src/parallel/joined_file.hpp"

namespace nep {
namespace {

constexpr std::int64_t most_candidate_atoms = 1'000'000;

struct FrameGrade {
  float gamma = 0, residual = 0;
  int atom = 0;  // that has the grade

  float grade() const { return std::max(gamma, residual); }
};

std::vector<FrameGrade> grade_frames(const AtomBatch& batch, const std::vector<Grader>& graders,
                                     const ActiveSet& set) {
  std::vector<FrameGrade> frames(batch.frames.size());
  for (std::size_t t = 0; t < graders.size(); ++t) {
    const AtomsOfType& atoms = batch.by_type[t];
    const AtomGrades grades =
        graders[t].grade(set.by_type[t], atoms.matrix(graders[t].factors().inputs() - 1));
    for (int i = 0; i < std::ssize(atoms.origins); ++i) {
      FrameGrade& frame = frames[atoms.origins[i].frame];
      const float before = frame.grade();
      frame.gamma = std::isnan(grades.gamma[i]) ? INFINITY : std::max(frame.gamma, grades.gamma[i]);
      frame.residual = std::max(frame.residual, grades.residual[i]);
      frame.atom = frame.grade() > before ? atoms.origins[i].atom : frame.atom;
    }
  }
  return frames;
}

// Returns the atoms that are left.
std::int64_t keep_the_highest(std::vector<Candidate>& candidates) {
  std::ranges::sort(candidates, &Candidate::precedes);
  std::int64_t atoms = 0;
  std::size_t count = 0;
  for (; count < candidates.size() && atoms < most_candidate_atoms; ++count) {
    atoms += candidates[count].frame.atoms();
  }
  candidates.resize(count);
  return atoms;
}

// Up a binary tree, so that no rank holds more than two lists.
void bring_to_root(const World& world, std::vector<Candidate>& candidates) {
  keep_the_highest(candidates);
  for (int distance = 1; distance < world.size(); distance *= 2) {
    std::vector<std::string> parcels(world.size());
    if (world.rank() % (2 * distance) == distance) {
      std::string& parcel = parcels[world.rank() - distance];
      for (const Candidate& candidate : std::exchange(candidates, {})) {
        const std::size_t length = candidate.text.size();
        put_bytes(&candidate.grade, 1, parcel);
        pack_frame(candidate.frame, parcel);
        put_bytes(&length, 1, parcel);
        parcel += candidate.text;
      }
    }
    const std::string received = world.exchange(parcels);
    for (std::string_view rest = received; !rest.empty();) {
      Candidate& candidate = candidates.emplace_back();
      std::size_t length = 0;
      take_bytes(&candidate.grade, 1, rest);
      candidate.frame = unpack_frame(rest);
      take_bytes(&length, 1, rest);
      candidate.text.resize(length);
      take_bytes(candidate.text.data(), length, rest);
    }
    keep_the_highest(candidates);
  }
}

}  // namespace

GradedPool grade_pool(const World& world, const Device& device, const Model& model,
                      const std::vector<Grader>& graders, const ActiveSet& set,
                      const FrameFile& pool, const CandidateRule& rule,
                      const std::filesystem::path& grades_file) {
  std::optional<JoinedFile> file;
  world.agree([&] {
    file.emplace(world, grades_file);
    file->append(world.is_root() ? "frame\tline\tatoms\tgrade\tgamma\tgamma_res\tatom\n" : "");
  });

  GradedPool result;
  std::int64_t candidate_atoms = 0;
  for_each_batch(world, device, model, pool, true, Notes::log, [&](AtomBatch& batch) {
    const std::vector<FrameGrade> grades = grade_frames(batch, graders, set);
    std::string rows;
    for (std::size_t i = 0; i < grades.size(); ++i) {
      Frame& frame = batch.frames[i];
      const float grade = grades[i].grade();
      rows += fmt::format(FMT_COMPILE("{}\t{}\t{}\t{}\t{}\t{}\t{}\n"), frame.number, frame.line,
                          frame.atoms(), grade, grades[i].gamma, grades[i].residual,
                          grades[i].atom + 1);
      result.frames += 1;
      result.unfamiliar += grade > unfamiliar_grade ? 1 : 0;
      result.largest_grade = std::max<double>(result.largest_grade, grade);
      if (grade <= rule.low || grade > rule.high) {
        continue;
      }
      if (rule.training.contains(frame)) {
        result.trained_on += 1;
      } else if (!rule.keep_collapsed && rule.training.is_collapsed(frame, pool.path)) {
        result.collapsed += 1;
      } else {
        result.eligible += 1;
        candidate_atoms += frame.atoms();
        result.candidates.push_back({grade, std::move(frame), std::move(batch.texts[i])});
      }
    }
    file->append(rows);
    if (candidate_atoms > 2 * most_candidate_atoms) {
      candidate_atoms = keep_the_highest(result.candidates);
    }
  });
  file->commit();

  for (std::int64_t* count : {&result.frames, &result.eligible, &result.trained_on,
                              &result.collapsed, &result.unfamiliar}) {
    *count = world.reduced(World::Reduce::sum, *count);
  }
  result.largest_grade = world.reduced(World::Reduce::max, result.largest_grade);
  bring_to_root(world, result.candidates);
  return result;
}

}  // namespace nep
