#include "src/select/training_geometries.hpp"

namespace nep {
namespace {

// A pair has collapsed below both of these.
constexpr double share_of_training = 0.8;  // of its shortest training distance
constexpr double share_of_bond = 0.75;     // of its covalent radii; N2's bond is 0.77 of them

double collapsed_radius(int element) { return share_of_bond * covalent_radius(element); }

}  // namespace

TrainingGeometries::TrainingGeometries(const World& world, const Architecture& architecture,
                                       const FrameFile& file)
    : architecture_(architecture), shortest_(architecture.types()) {
  XyzReader reader(own_range(world, file.path), file.options);
  world.agree([&] {
    while (const std::optional<Frame> frame = reader.next()) {
      hashes_.push_back(frame->geometry_hash());
      shortest_.add(close_distances(*frame, file.path));
    }
  });
  judge_file(world, reader, Notes::log);
  hashes_ = world.gather_items(hashes_);
  std::ranges::sort(hashes_);
  world.reduce(World::Reduce::min, shortest_.squares());
}

// Only as far as a distance can matter.
ShortestDistances TrainingGeometries::close_distances(const Frame& frame,
                                                      std::string_view file) const {
  std::vector<SearchedAtom> atoms;
  atoms.reserve(frame.atoms());
  for (const int element : frame.elements) {  // numbered by type, since only that is wanted
    atoms.push_back({.number = architecture_.type_of(element),
                     .inner_radius = 0,
                     .outer_radius = float(collapsed_radius(element) / share_of_training)});
  }
  ShortestDistances distances(architecture_.types());
  for (const Pair& pair : find_pairs(frame, atoms, file).all) {
    distances.add(pair.i, pair.j, pair.d);
  }
  return distances;
}

std::int64_t TrainingGeometries::hash() const {
  std::int64_t sum = 0;
  for (const std::uint64_t hash : hashes_) {
    sum += std::int64_t(hash >> 32U);  // cannot overflow below 2^31 frames
  }
  return sum;
}

bool TrainingGeometries::contains(const Frame& frame) const {
  return std::ranges::binary_search(hashes_, frame.geometry_hash());
}

bool TrainingGeometries::is_collapsed(const Frame& frame, std::string_view file) const {
  const ShortestDistances own = close_distances(frame, file);
  const std::vector<int>& elements = architecture_.elements;
  for (int t = 0; t < architecture_.types(); ++t) {
    for (int u = t; u < architecture_.types(); ++u) {
      if (own.between(t, u) < share_of_training * shortest_.between(t, u) &&
          own.between(t, u) < collapsed_radius(elements[t]) + collapsed_radius(elements[u])) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace nep
