#include "src/commands/explore_command.hpp"

#include "src/base/log.hpp"
#include "src/base/text.hpp"
#include "src/output/pool_files.hpp"
#include "src/output/progress.hpp"
#include "src/parallel/file_shard.hpp"
#include "src/parallel/folder_lock.hpp"

namespace nep {
namespace {

std::string ramp_text(const Ramp& ramp) {
  return ramp.first == ramp.last ? fmt::format("{:g}", ramp.first)
                                 : fmt::format("{:g} to {:g}", ramp.first, ramp.last);
}

// How a trajectory ended, in a form that can travel between ranks.
struct Ending {
  std::int64_t run, start_frame;
  Trajectory::Fate fate;
  Reading reading;
};

void log_collapses(std::vector<Ending> endings) {
  constexpr std::size_t most_named = 5;
  const std::size_t runs = endings.size();
  std::erase_if(endings, [](const Ending& end) { return end.fate == Trajectory::Fate::finished; });
  if (endings.empty()) {
    return;
  }
  log::warn("{} of {} collapsed. The frames before that are kept; train on some of them",
            endings.size(), counted(std::int64_t(runs), "run"));
  std::ranges::stable_sort(endings, {}, [](const Ending& end) { return end.reading.step; });
  for (const Ending& end : std::span(endings).first(std::min(endings.size(), most_named))) {
    log::info("  Run {}, from frame {}: {} at step {}, {:.0f} K and {:.0f}% of its volume", end.run,
              end.start_frame, cause_of(end.fate), end.reading.step, end.reading.target_kelvin,
              100 * end.reading.volume_share);
  }
}

// A run is one copy of one start frame. Runs are numbered from 1, and each rank has a range of
// them.
class ExploreCommand {
 public:
  ExploreCommand(const World& world, const ExploreOptions& options)
      : world_(world),
        options_(options),
        copies_(options.copies.value_or(options.nep_txt.empty() ? 20 : 1)) {}

  void run() {
    const Stopwatch running;
    XyzOptions xyz = options_.xyz;
    xyz.geometry_only = true;
    std::optional<Model> model;
    if (!options_.nep_txt.empty()) {
      model = read_model(world_, options_.nep_txt);
      xyz = options_for(*model, options_.nep_txt, xyz);
    }
    read_starts(xyz);
    world_.on_root([&] {
      refuse_to_overwrite(PoolFiles::paths_in(options_.folder),
                          {options_.nep_txt, options_.start_xyz});
    });
    const FolderLock lock(world_, options_.folder);
    PoolFiles files(world_, options_.folder);
    if (model) {
      run_dynamics(*model, files);
    } else {
      write_copies(files);
    }
    files.commit();
    log::info("Wrote {} to {} in {}", counted(files.frames(), "frame"),
              PoolFiles::paths_in(options_.folder)[0].string(), format_duration(running.seconds()));
  }

 private:
  void read_starts(const XyzOptions& xyz) {
    XyzReader reader(own_range(world_, options_.start_xyz), xyz);
    world_.agree([&] {
      while (reader.next()) {
      }
    });
    judge_file(world_, reader, Notes::log);
    world_.agree([&] {
      XyzReader all({options_.start_xyz}, xyz);
      while (const std::optional<Frame> frame = all.next()) {
        starts_.push_back(supercell(*frame, options_.least_atoms));
      }
    });
  }

  std::int64_t runs() const { return std::ssize(starts_) * copies_; }

  // This rank's share of the runs after `begin`, up to `end`, by their atoms.
  std::vector<std::int64_t> own_runs(std::int64_t begin, std::int64_t end) const {
    const auto atoms_of = [&](std::int64_t index) { return starts_[index / copies_].atoms(); };
    std::int64_t atoms = 0;
    for (std::int64_t index = begin; index < end; ++index) {
      atoms += atoms_of(index);
    }
    std::vector<std::int64_t> own;
    for (std::int64_t index = begin, before = 0; index < end; before += atoms_of(index++)) {
      if ((before + atoms_of(index) / 2) * world_.size() / atoms == world_.rank()) {
        own.push_back(index + 1);
      }
    }
    return own;
  }

  // The disorder grows from copy to copy, so that they reach from near the crystal to far from it.
  Frame first_frame(std::int64_t run) const {
    const double share = double((run - 1) % copies_ + 1) / copies_;
    Random random{options_.seed, std::uint64_t(run), 0};
    return disordered(
        starts_[(run - 1) / copies_],
        {.rattle = share * options_.disorder.rattle, .strain = share * options_.disorder.strain},
        random, options_.start_xyz);
  }

  void write_copies(PoolFiles& files) const {
    constexpr std::int64_t runs_at_a_time = 256;
    for (std::int64_t begin = 0; begin < runs(); begin += runs_at_a_time) {
      std::vector<PoolRows> rows;
      world_.agree([&] {
        for (const std::int64_t run : own_runs(begin, std::min(begin + runs_at_a_time, runs()))) {
          rows.push_back(pool_rows(first_frame(run)));
        }
      });
      files.append(rows);
    }
  }

  void run_dynamics(const Model& model, PoolFiles& files) const {
    constexpr int longest_leg = 50;  // steps between the ranks' meetings
    const Conditions& conditions = options_.conditions;
    const int every = options_.every.value_or(std::clamp(conditions.steps, 1, 50));
    const Device device(world_, options_.device);
    const std::vector<std::int64_t> own = own_runs(0, runs());
    std::vector<Trajectory> trajectories;
    std::optional<Predictor> predictor;
    world_.agree([&] {
      predictor.emplace(device.processor(), model, std::vector{options_.start_xyz},
                        device.gpu_memory());
      for (const std::int64_t run : own) {
        trajectories.emplace_back(first_frame(run), conditions,
                                  Random{options_.seed, std::uint64_t(run), 1}, options_.start_xyz);
      }
    });
    log_plan(trajectories, every);

    ProgressBar progress(0);
    for (int step = 0; step < conditions.steps;) {
      step += std::min({longest_leg, every - step % every, conditions.steps - step});
      std::vector<PoolRows> rows(own.size());
      const std::function<void(std::size_t)> keep = [&](std::size_t i) {
        rows[i] = pool_rows(own[i], trajectories[i]);
      };
      world_.agree(
          [&] { advance(trajectories, *predictor, step, step % every == 0 ? keep : nullptr); });
      files.append(rows);
      const std::int64_t sound =
          runs() -
          world_.reduced<std::int64_t>(
              World::Reduce::sum, std::ranges::count_if(trajectories, &Trajectory::has_collapsed));
      if (sound == 0) {
        break;
      }
      progress.update(double(step) / conditions.steps, [&] {
        return fmt::format("step {}/{}  {} sound  {}", step, conditions.steps,
                           counted(sound, "run"), counted(files.frames(), "frame"));
      });
    }

    std::vector<Ending> endings(own.size());
    std::ranges::transform(own, trajectories, endings.begin(), [](auto run, const Trajectory& t) {
      return Ending{run, t.frame().number, t.fate(), t.reading()};
    });
    log_collapses(world_.gather_items(endings));
  }

  void log_plan(const std::vector<Trajectory>& trajectories, int every) const {
    std::array<double, 2> ends{-HUGE_VAL, 0};  // of the time steps; the lower one is negated
    for (const Trajectory& trajectory : trajectories) {
      const double rounded = std::round(100 * trajectory.time_step()) / 100;
      ends = {std::max(ends[0], -rounded), std::max(ends[1], rounded)};
    }
    world_.reduce(World::Reduce::max, ends);
    const Conditions& conditions = options_.conditions;
    log::info("{} of {} of {} fs, at {} K and {} times the volume, with a frame every {}",
              counted(runs(), "run"), counted(conditions.steps, "step"),
              ramp_text({-ends[0], ends[1]}), ramp_text(conditions.kelvin),
              ramp_text(conditions.volume), counted(every, "step"));
    if ((conditions.volume.first != 1 || conditions.volume.last != 1) &&
        std::ranges::any_of(starts_, is_molecule)) {
      log::info("Frames that are not periodic have no volume to change");
    }
  }

  const World& world_;
  const ExploreOptions& options_;
  const int copies_;
  std::vector<Frame> starts_;
};

}  // namespace

void run_exploration(const World& world, const ExploreOptions& options) {
  ExploreCommand(world, options).run();
}

}  // namespace nep
