#include "src/output/pool_files.hpp"

#include "src/output/prediction_rows.hpp"

namespace nep {

PoolRows pool_rows(const Frame& frame) {
  return {unlabelled_xyz(frame, fmt::format("start_frame={}", frame.number)),
          fmt::format("{}\tnan\t0\t0\tnan\tnan\t{:.6g}\tnan\tnan\tnan\n", frame.number,
                      frame.volume() / frame.atoms())};
}

PoolRows pool_rows(std::int64_t run, const Trajectory& trajectory) {
  const Frame& frame = trajectory.frame();
  const Reading& reading = trajectory.reading();
  const double atoms = frame.atoms();
  return {unlabelled_xyz(frame, fmt::format("start_frame={} md_run={} md_step={}", frame.number,
                                            run, reading.step)),
          fmt::format("{}\t{}\t{}\t{:.6g}\t{:.6g}\t{:.6g}\t{:.6g}\t{:.6g}\t{:.7f}\t{:.7f}\n",
                      frame.number, run, reading.step, reading.step * trajectory.time_step(),
                      reading.target_kelvin, reading.kelvin, frame.volume() / atoms,
                      reading.pressure, reading.potential_energy / atoms,
                      (reading.potential_energy + reading.kinetic_energy) / atoms)};
}

std::vector<std::filesystem::path> PoolFiles::paths_in(const std::filesystem::path& folder) {
  return {folder / "pool.xyz", folder / "pool.tsv"};
}

PoolFiles::PoolFiles(const World& world, const std::filesystem::path& folder) : world_(world) {
  world.on_root([&] {
    xyz_.emplace(paths_in(folder)[0]);
    table_.emplace(paths_in(folder)[1]);
    table_->append(
        "start_frame\trun\tstep\ttime\ttarget_temperature\ttemperature\tvolume\tpressure\t"
        "potential_energy\ttotal_energy\n");
  });
}

void PoolFiles::append(const std::vector<PoolRows>& rows) {
  for (const auto& [part, file] :
       {std::pair(&PoolRows::xyz, &xyz_), std::pair(&PoolRows::table, &table_)}) {
    std::vector<std::string> parcels(world_.size());
    for (const PoolRows& of_frame : rows) {
      parcels[0] += of_frame.*part;
    }
    const std::string text = world_.exchange(parcels);
    world_.on_root([&text, file = file] { (*file)->append(text); });
  }
  frames_ += world_.reduced<std::int64_t>(
      World::Reduce::sum,
      std::ranges::count_if(rows, [](const PoolRows& of_frame) { return !of_frame.xyz.empty(); }));
}

void PoolFiles::commit() {
  world_.on_root([&] {
    table_->commit();
    xyz_->commit();
  });
}

}  // namespace nep
