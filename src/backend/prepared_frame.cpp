#include "src/backend/prepared_frame.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "src/base/elements.hpp"

namespace nep {

Prediction PreparedFrame::complete(const Prediction& network_part) const {
  NEP_ASSERT(std::ssize(network_part.forces) == atoms());
  Prediction result = fixed;
  result.energy += network_part.energy;
  for (int i = 0; i < virial_size; ++i) {
    result.virial[i] += network_part.virial[i];
  }
  result.forces.resize(atoms());
  result.descriptors.resize(network_part.descriptors.size());
  const std::size_t width = network_part.descriptors.size() / atoms();
  for (int atom = 0; atom < atoms(); ++atom) {
    for (int axis = 0; axis < 3; ++axis) {
      result.forces[input_index[atom]][axis] += network_part.forces[atom][axis];
    }
    std::copy_n(network_part.descriptors.data() + atom * width, width,
                result.descriptors.data() + input_index[atom] * width);
  }
  return result;
}

std::vector<PairCutoffs> cutoff_table(const Architecture& architecture) {
  std::vector<PairCutoffs> table;
  for (int t = 0; t < architecture.types(); ++t) {
    for (int u = 0; u < architecture.types(); ++u) {
      const Cutoff cutoff = architecture.pair_cutoff(t, u);
      table.push_back({float(cutoff.radial), float(cutoff.angular)});
    }
  }
  return table;
}

FramePreparer::FramePreparer(const Architecture& architecture, std::vector<double> offsets,
                             std::vector<std::string> files, ForceWeighting weighting)
    : types_(architecture.types()),
      cutoffs_(cutoff_table(architecture)),
      offsets_(std::move(offsets)),
      files_(std::move(files)),
      weighting_(std::move(weighting)) {
  for (int element = 0; element <= element_count; ++element) {
    type_of_element_.push_back(architecture.type_of(element));
  }
  for (int pair = 0; architecture.zbl && pair < types_ * types_; ++pair) {
    zbl_.push_back(architecture.zbl_pair(pair / types_, pair % types_));
  }
  NEP_ASSERT(std::ssize(offsets_) == types_);
  weighting_.by_type.resize(types_, 1);
}

PreparedFrame FramePreparer::operator()(const Frame& frame, Geometry geometry,
                                        const PairLimits& limits) const {
  PreparedFrame prepared;
  prepared.place = frame.header_place(file_of(frame));
  sort_atoms(frame, prepared);
  if (geometry != Geometry::none) {
    add_geometry(frame, geometry, limits, prepared);
  }
  add_fixed_terms(prepared);
  set_labels(frame, prepared);
  return prepared;
}

void FramePreparer::sort_atoms(const Frame& frame, PreparedFrame& prepared) const {
  std::array<int, element_count> next{};  // counts at first, then where each type's atoms go
  for (const int element : frame.elements) {
    ++next.at(type_of_element_[element]);
  }
  prepared.local_type.reserve(frame.atoms());
  for (int t = 0; t < types_; ++t) {
    if (const int count = std::exchange(next[t], prepared.atoms()); count > 0) {
      prepared.local_type.insert(prepared.local_type.end(), count, prepared.types.size());
      prepared.types.push_back(t);
    }
  }
  prepared.input_index.resize(frame.atoms());
  for (int i = 0; i < frame.atoms(); ++i) {
    prepared.input_index[next[type_of_element_[frame.elements[i]]]++] = i;
  }
}

void FramePreparer::add_geometry(const Frame& frame, Geometry geometry, const PairLimits& limits,
                                 PreparedFrame& prepared) const {
  std::vector<SearchedAtom> atoms(frame.atoms());
  float reach = 0;
  for (int atom = 0; atom < frame.atoms(); ++atom) {
    const PairCutoffs own = cutoffs_[prepared.type_of(atom) * (types_ + 1)];
    const float outer = geometry == Geometry::pairs ? own.radial : own.angular;
    atoms[prepared.input_index[atom]] = {atom, own.angular / 2, outer / 2};
    reach = std::max(reach, own.radial);
  }
  PairList found = find_pairs(frame, atoms, file_of(frame), limits);
  check_periodicity(frame, reach, file_of(frame));
  prepared.pairs = std::move(found.all);
  prepared.angular_pairs = found.inner;
  if (geometry == Geometry::bins) {
    prepared.bins =
        make_bin_grid(frame, prepared.input_index, prepared.local_type, reach, prepared.place);
  }
}

void FramePreparer::add_fixed_terms(PreparedFrame& prepared) const {
  Prediction& fixed = prepared.fixed;
  for (int atom = 0; atom < prepared.atoms(); ++atom) {
    fixed.energy += offsets_[prepared.type_of(atom)];
  }
  if (zbl_.empty()) {
    return;
  }
  fixed.forces.resize(prepared.atoms());
  for (std::size_t p = 0; p < prepared.angular_pairs; ++p) {  // as far as GPUMD looks
    const Pair& pair = prepared.pairs[p];
    const ZblPair& zbl = zbl_[prepared.type_of(pair.i) * types_ + prepared.type_of(pair.j)];
    const Vec3<double> d{pair.d.x, pair.d.y, pair.d.z};
    if (dot(d, d) >= zbl.outer * zbl.outer) {
      continue;
    }
    const double length = std::sqrt(dot(d, d));
    const ZblEnergy energy = zbl_energy(zbl, length);
    const Vec3<double> pull = d * (energy.slope / length);
    fixed.energy += energy.value;
    add_virial(d, pull, fixed.virial.data());
    const Vector components{pull.x, pull.y, pull.z};
    for (int axis = 0; axis < 3; ++axis) {
      fixed.forces[prepared.input_index[pair.i]][axis] += components[axis];
      fixed.forces[prepared.input_index[pair.j]][axis] -= components[axis];
    }
  }
}

void FramePreparer::set_labels(const Frame& frame, PreparedFrame& prepared) const {
  const Prediction& fixed = prepared.fixed;
  const float weight = frame.weight * frame.weight;
  FrameLabel& label = prepared.label;
  label.energy = frame.energy - fixed.energy;
  label.energy_weight = frame.has_energy ? weight * frame.energy_weight : 0;
  label.virial_weight = frame.has_virial ? weight : 0;
  label.is_unusual = frame.is_unusual;
  label.stress_per_virial = float(frame.stress_per_virial());
  for (int i = 0; i < virial_size; ++i) {
    label.virial[i] = float(frame.virial[i] - fixed.virial[i]);
  }
  prepared.force_labels.resize(frame.atoms());
  for (int atom = 0; atom < int(frame.forces.size()); ++atom) {
    const int i = prepared.input_index[atom];
    const Vector& f = frame.forces[i];
    const Vector zbl = fixed.forces.empty() ? Vector{} : fixed.forces[i];
    const double type_weight = weighting_.by_type[prepared.type_of(atom)];
    const double delta = weighting_.delta;
    const double size_weight = delta > 0 ? delta / (delta + std::hypot(f[0], f[1], f[2])) : 1;
    prepared.force_labels[atom] = {
        {float(f[0] - zbl[0]), float(f[1] - zbl[1]), float(f[2] - zbl[2])},
        float(weight * type_weight * type_weight * size_weight)};
  }
}

}  // namespace nep
