#include "src/commands/select_command.hpp"

#include <omp.h>

#include "src/backend/predictor.hpp"
#include "src/base/host_memory.hpp"
#include "src/base/log.hpp"
#include "src/base/output_file.hpp"
#include "src/base/sealed_file.hpp"
#include "src/base/stopwatch.hpp"
#include "src/base/text.hpp"
#include "src/model/nep_txt.hpp"
#include "src/parallel/folder_lock.hpp"
#include "src/select/active_set_file.hpp"
#include "src/select/asi_file.hpp"
#include "src/select/maxvol.hpp"
#include "src/select/picker.hpp"

namespace nep {
namespace {

namespace fs = std::filesystem;

// OpenBLAS maps a buffer for each thread, and retries for ever if it cannot. A thread of its own
// may be at that already, so the process cannot end in the usual way.
void check_room_for_blas(const World& world) {
  constexpr double buffer_bytes = 129 << 20;
  const double needed = buffer_bytes * (omp_get_max_threads() + 1);
  if (const double left = address_space_left(); left < needed) {
    world.abort(
        fmt::format("OpenBLAS needs {} of virtual memory, but `ulimit` leaves {}. Raise that "
                    "limit, or lower --threads and OPENBLAS_NUM_THREADS",
                    format_bytes(needed), format_bytes(left)));
  }
}

void check_gpu_products(Products& gpu, Products& cpu) {
  const Floats a = Eigen::VectorXf::LinSpaced(35 * 35, 0, 1000).array().sin().reshaped(35, 35);
  const auto square_on = [&](Products& products) {
    const Eigen::VectorXd values = product(products, a, a.leftCols(9)).reshaped().cast<double>();
    return std::vector(values.begin(), values.end());
  };
  check_against_cpu(square_on(gpu), square_on(cpu), "matrix product");
}

std::vector<Grader> graders_for(const Model& model, Products& products) {
  std::vector<Grader> graders;
  graders.reserve(model.architecture.types());
  for (int t = 0; t < model.architecture.types(); ++t) {
    graders.emplace_back(model, t, products);
  }
  return graders;
}

XyzOptions without_labels(XyzOptions options) {
  options.geometry_only = true;
  return options;
}

// Infinite if no pair is within the cutoff.
float shortest_distance(const Frame& frame, double cutoff, std::string_view file) {
  float squared = INFINITY;
  for (const Pair& pair : find_pairs(frame, cutoff, file)) {
    squared = std::min(squared, dot(pair.d, pair.d));
  }
  return std::sqrt(squared);
}

void log_passed_over(const GradedPool& pool) {
  if (pool.trained_on > 0) {
    log::info("Passed over {} that the training set has", counted(pool.trained_on, "frame"));
  }
  if (pool.collapsed > 0) {
    log::info("Passed over {}, with atoms far closer than in training; --keep-collapsed keeps them",
              counted(pool.collapsed, "collapsed frame"));
  }
}

void log_if_little_is_left(const GradedPool& pool) {
  constexpr double usual_share = 0.05;
  constexpr double foreign_grade = 10;
  if (double(pool.unfamiliar) <= usual_share * double(pool.frames) &&
      pool.largest_grade < foreign_grade && pool.collapsed == 0) {
    log::info(
        "The pool has little left to teach: {} of its {} above grade {}, much as in more frames "
        "like the training set's. Stop, or explore other conditions",
        pool.unfamiliar, counted(pool.frames, "frame") + (pool.unfamiliar == 1 ? " is" : " are"),
        unfamiliar_grade);
  }
}

class SelectCommand {
 public:
  SelectCommand(const World& world, const SelectOptions& options)
      : world_(world),
        options_(options),
        model_(read_model(world, options.nep_txt)),
        xyz_(options_for(model_, options.nep_txt, without_labels(options.xyz))),
        device_(world, options.device),
        min_grade_(options.min_grade.value_or(usual_grade_limit)),
        sample_atoms_(options.sample_atoms.value_or(default_sample_atoms)) {
    check_room_for_blas(world);
    world.agree([&] {
      if (!(min_grade_ < options.max_grade)) {
        fail("--max-grade {} is not above the least grade, {}", options.max_grade, min_grade_);
      }
      if (device_.is_gpu()) {
        gpu_products_ = make_cuda_products();
        check_gpu_products(*gpu_products_, *cpu_products_);
      }
      XyzReader({options.pool_xyz}, xyz_).next();  // a wrong file fails before the set is built
    });
    graders_ = graders_for(model_, gpu_products_ ? *gpu_products_ : *cpu_products_);
  }

  void run() const {
    world_.on_root([&] {
      refuse_to_overwrite({set_file_, asi_file_, grades_file_, picks_file_, selected_file_},
                          {options_.nep_txt, options_.train_xyz, options_.pool_xyz});
    });
    const FolderLock lock(world_, options_.folder);
    const TrainingGeometries training(world_, model_.architecture, {options_.train_xyz, xyz_});

    std::optional<ActiveSet> set = kept_set(training.hash());
    const bool is_new = !set;
    if (is_new) {
      set = build_and_keep(training.hash());
    }
    constexpr int most_types_unasked = 10;  // an element takes about 10 MB
    const bool lacks_asi =
        world_.reduced<std::int64_t>(World::Reduce::max, fs::exists(asi_file_) ? 0 : 1) > 0;
    if (options_.write_asi.value_or(model_.architecture.types() <= most_types_unasked) &&
        (is_new || lacks_asi)) {
      write_asi_file(world_, asi_file_, model_, graders_, *set);
    }

    const CandidateRule rule{.low = min_grade_,
                             .high = options_.max_grade,
                             .training = training,
                             .keep_collapsed = options_.keep_collapsed};
    const Stopwatch grading;
    const GradedPool pool = grade_pool(world_, device_, model_, graders_, *set,
                                       {options_.pool_xyz, xyz_}, rule, grades_file_);
    log::info("Graded {} in {:.3f} s: the largest grade is {:.4g}, and {} are candidates",
              counted(pool.frames, "frame"), grading.seconds(), pool.largest_grade, pool.eligible);
    log_passed_over(pool);
    world_.on_root([&] { pick(*set, pool); });
    log_if_little_is_left(pool);
  }

 private:
  // The set of an earlier call, if it belongs to this model, these frames and this --sample.
  std::optional<ActiveSet> kept_set(std::int64_t frames_hash) const {
    std::string bytes;
    world_.on_root([&] { bytes = fs::exists(set_file_) ? read_bytes(set_file_) : ""; });
    world_.broadcast(bytes);
    if (bytes.empty()) {
      return std::nullopt;
    }
    ActiveSet set;
    try {
      set = decode_active_set(bytes, set_file_.native());
    } catch (const Error& damage) {
      log::warn("{}; building it again", damage.what());
      return std::nullopt;
    }
    const char* const other = set.model_hash != hash_of(model_)   ? "another model"
                              : set.frames_hash != frames_hash    ? "other training frames"
                              : set.sample_atoms != sample_atoms_ ? "another --sample"
                                                                  : nullptr;
    if (other != nullptr) {
      log::info("{} belongs to {}; building it again", set_file_.string(), other);
      return std::nullopt;
    }
    log::info("Using the active set in {}", set_file_.string());
    return set;
  }

  ActiveSet build_and_keep(std::int64_t frames_hash) const {
    const Stopwatch building;
    ActiveSet set = build_active_set(world_, device_, model_, graders_, {options_.train_xyz, xyz_},
                                     sample_atoms_);
    set.frames_hash = frames_hash;
    world_.on_root([&] {
      if (fs::exists(set_file_)) {
        fs::remove(asi_file_);  // it was made from the set that this one replaces
      }
      write_file(set_file_, encode_active_set(set));
    });
    std::string ranks;
    std::vector<int> untrained;
    for (int t = 0; t < model_.architecture.types(); ++t) {
      const int element = model_.architecture.elements[t];
      if (set.by_type[t].rank() > 0) {
        ranks += fmt::format("{} {} {}", ranks.empty() ? ":" : ",", set.by_type[t].rank(),
                             element_symbol(element));
      } else {
        untrained.push_back(element);
      }
    }
    log::info("Built the active set in {:.3f} s{}", building.seconds(), ranks);
    if (!untrained.empty()) {
      log::info("No training frame holds {}, so such atoms get an infinite grade",
                element_list(untrained));
    }
    return set;
  }

  // One frame's products are too small for a GPU.
  void pick(const ActiveSet& set, const GradedPool& pool) const {
    const std::vector<Pick> picks =
        pick_frames(model_, graders_for(model_, *cpu_products_), set, pool.candidates, min_grade_,
                    options_.count.value_or(pool.candidates.size()));
    std::string table = "frame\tline\tatoms\tgrade\tgrade_when_picked\tshortest_distance\n";
    const double cutoff =
        std::ranges::max(model_.architecture.cutoffs, {}, &Cutoff::angular).angular;
    OutputFile selected(selected_file_);
    for (const Pick& pick : picks) {
      const auto& [grade, frame, text] = pool.candidates[pick.candidate];
      table += fmt::format("{}\t{}\t{}\t{}\t{}\t{}\n", frame.number, frame.line, frame.atoms(),
                           float(grade), float(pick.grade),
                           shortest_distance(frame, cutoff, options_.pool_xyz));
      selected.append(text);
    }
    selected.commit();
    write_file(picks_file_, table);

    log::info("Picked {} into {}", counted(std::ssize(picks), "frame"), selected_file_.string());
    if (options_.count == picks.size()) {
      return;
    }
    if (std::ssize(pool.candidates) < pool.eligible) {
      log::info("Only the {} highest candidates were tried; --max-grade {:.4g} tries the next ones",
                pool.candidates.size(), pool.candidates.back().grade);
    } else if (options_.count) {
      log::info("With those in the set, no other frame is above --min-grade {}", min_grade_);
    }
  }

  const World& world_;
  const SelectOptions& options_;
  const Model model_;
  const XyzOptions xyz_;
  const Device device_;
  const double min_grade_;
  const std::size_t sample_atoms_;
  const fs::path set_file_ = options_.folder / "active_set.bin";
  const fs::path asi_file_ = options_.folder / "active_set.asi";
  const fs::path grades_file_ = options_.folder / "grades.tsv";
  const fs::path picks_file_ = options_.folder / "picks.tsv";
  const fs::path selected_file_ = options_.folder / "selected.xyz";
  std::unique_ptr<Products> cpu_products_ = make_cpu_products();
  std::unique_ptr<Products> gpu_products_;
  std::vector<Grader> graders_;
};

}  // namespace

void run_selection(const World& world, const SelectOptions& options) {
  SelectCommand(world, options).run();
}

}  // namespace nep
