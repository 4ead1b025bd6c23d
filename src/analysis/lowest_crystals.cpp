#include "src/analysis/lowest_crystals.hpp"

#include "src/analysis/trial_frames.hpp"
#include "src/data/xyz_reader.hpp"
#include "src/physics/primitive_cell.hpp"

namespace nep {
namespace {

constexpr int most_crystal_atoms = 512;

// With no force and no shear stress, by its labels where it has them.
bool is_at_rest(const Frame& frame, const Prediction& prediction) {
  constexpr double most_force = 0.02;  // eV/angstrom
  constexpr double most_shear = 0.3;   // GPa
  const auto [xx, yy, zz, xy, yz, zx] = frame.has_virial ? frame.virial : prediction.virial;
  const double shear = std::max(std::hypot(xx - yy, yy - zz, zz - xx) / 2, std::hypot(xy, yz, zx));
  return shear * frame.stress_per_virial() < most_shear &&
         std::ranges::all_of(
             frame.forces.empty() ? prediction.forces : frame.forces,
             [](const Vector& f) { return std::hypot(f[0], f[1], f[2]) < most_force; });
}

}  // namespace

LowestCrystals::Formula LowestCrystals::formula_of(const Frame& frame) {
  Formula formula{};
  for (const auto& [element, count] : formula_unit(frame)) {
    formula.elements += 1;
    formula.atoms += count;
    formula.hash += Random{std::uint64_t(element), std::uint64_t(count)}.next();
  }
  return formula;
}

// A formula that is dropped never returns, so the result does not depend on the frames' order.
void LowestCrystals::add(const Lowest& lowest) {
  constexpr std::size_t most_formulas = 128;
  const auto [place, is_new] = lowest_.try_emplace(lowest.formula, lowest);
  if (Lowest& known = place->second; !is_new) {
    const std::int64_t frames = known.frames + lowest.frames;
    if (std::pair(lowest.energy, lowest.number) < std::pair(known.energy, known.number)) {
      known = lowest;
    }
    known.frames = frames;
  }
  if (lowest_.size() > most_formulas) {
    frames_.erase(lowest_.extract(std::prev(lowest_.end())).key());
  }
}

void LowestCrystals::consider(const Frame& frame, const Prediction& prediction) {
  if (!is_bulk(frame) || !is_condensed(frame) || frame.atoms() > most_crystal_atoms) {
    return;
  }
  const Formula formula = formula_of(frame);
  add({.formula = formula,
       .frames = 1,
       .energy = (frame.has_energy ? frame.energy : prediction.energy) / frame.atoms(),
       .number = frame.number,
       .is_at_rest = is_at_rest(frame, prediction)});
  if (lowest_.contains(formula) && lowest_.at(formula).number == frame.number) {
    frames_[formula] = frame;
  }
}

void LowestCrystals::join(const World& world) {
  constexpr std::size_t most_kept = 12;
  // Among so many, a strain or a move that lowers the energy would likely have shown.
  constexpr std::int64_t telling_frames = 10;
  const auto take_all = [&] {
    std::vector<Lowest> all;
    for (const auto& [formula, lowest] : std::exchange(lowest_, {})) {
      all.push_back(lowest);
    }
    return all;
  };
  for (const Lowest& lowest : world.gather_items(take_all())) {
    add(lowest);
  }
  std::vector<Lowest> kept = take_all();
  std::ranges::stable_sort(kept, {}, [](const Lowest& lowest) {
    return std::tuple(lowest.frames < telling_frames, lowest.formula.elements, -lowest.frames);
  });
  kept.resize(std::min(kept.size(), most_kept));

  std::vector<Frame> own;
  for (const Lowest& lowest : kept) {
    if (frames_.contains(lowest.formula) && frames_.at(lowest.formula).number == lowest.number) {
      own.push_back(frames_.at(lowest.formula));
    }
  }
  const std::vector<Frame> all = gather_frames(world, own);
  for (const Lowest& lowest : kept) {
    const Frame& frame = *std::ranges::find(all, lowest.number, &Frame::number);
    crystals_.push_back(
        {.frame = frame,
         .must_be_stable = lowest.is_at_rest && frame.has_energy && lowest.frames >= telling_frames,
         .is_at_rest = lowest.is_at_rest});
  }
}

std::vector<Crystal> read_probes(const World& world, const std::string& path, XyzOptions options) {
  constexpr int most_primitive_atoms = 100;
  if (path.empty()) {
    return {};
  }
  options.geometry_only = true;
  options.labels_required = false;
  std::vector<Crystal> probes;
  world.agree([&] {
    XyzReader reader({path}, options);
    while (const std::optional<Frame> frame = reader.next()) {
      const Place place = frame->header_place(path);
      if (!is_bulk(*frame)) {
        place.fail("a crystal for --probe must be periodic in three directions");
      }
      closest_approach(*frame, 1, path);  // refuses atoms at one place
      if (frame->atoms() > most_crystal_atoms ||
          primitive_cell(*frame, tolerance_at_rest).atoms() > most_primitive_atoms) {
        place.fail("a crystal for --probe may have {} atoms, and {} in its primitive cell",
                   most_crystal_atoms, most_primitive_atoms);
      }
      probes.push_back(
          {.frame = *frame, .must_be_stable = true, .is_at_rest = true, .is_probe = true});
    }
    if (probes.empty()) {
      fail("{} holds no frame", path);
    }
  });
  return probes;
}

}  // namespace nep
