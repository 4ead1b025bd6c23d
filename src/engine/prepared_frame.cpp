#include "src/engine/prepared_frame.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "src/base/elements.hpp"

namespace nep {

Prediction PreparedFrame::complete(const Prediction& of_network) const {
  Prediction result = fixed;
  result.energy += of_network.energy;
  for (int i = 0; i < virial_size; ++i) {
    result.virial[i] += of_network.virial[i];
  }
  result.forces.resize(atoms());
  result.descriptors.resize(of_network.descriptors.size());
  const std::size_t width = of_network.descriptors.size() / atoms();
  for (int atom = 0; atom < atoms(); ++atom) {
    for (int axis = 0; axis < 3; ++axis) {
      result.forces[input_index[atom]][axis] += of_network.forces[atom][axis];
    }
    std::copy_n(of_network.descriptors.data() + atom * width, width,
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
  weighting_.by_type.resize(types_, 1);
}

PreparedFrame FramePreparer::operator()(const Frame& frame) const {
  PreparedFrame prepared;
  sort_atoms(frame, prepared);
  find_sorted_pairs(frame, prepared);
  add_fixed_terms(prepared);
  set_labels(frame, prepared);
  return prepared;
}

PreparedFrame FramePreparer::without_pairs(const Frame& frame) const {
  PreparedFrame prepared;
  sort_atoms(frame, prepared);
  add_fixed_terms(prepared);
  set_labels(frame, prepared);
  return prepared;
}

void FramePreparer::sort_atoms(const Frame& frame, PreparedFrame& prepared) const {
  std::array<int, element_count> next{};  // counts at first, then where each type's atoms go
  for (const int element : frame.elements) {
    ++next.at(type_of_element_[element]);
  }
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

void FramePreparer::find_sorted_pairs(const Frame& frame, PreparedFrame& prepared) const {
  float reach = 0;
  for (const int t : prepared.types) {
    reach = std::max(reach, cutoffs_[t * types_ + t].radial);
  }
  const std::vector<Pair> found = find_pairs(frame, reach, file_of(frame));
  if (found.size() > std::size_t(std::numeric_limits<int>::max() / 4)) {
    frame.header_place(file_of(frame)).fail("the frame has more than the limit of 2^29 pairs");
  }
  std::vector<int> sorted_index(frame.atoms());
  std::vector<int> type(frame.atoms());
  for (int atom = 0; atom < frame.atoms(); ++atom) {
    sorted_index[prepared.input_index[atom]] = atom;
    type[prepared.input_index[atom]] = prepared.type_of(atom);
  }
  // Without branches: each pair's number goes to both lists, and at most one of them grows.
  std::vector<int> angular(found.size());
  std::vector<int> radial_only(found.size());
  std::size_t angular_count = 0;
  std::size_t radial_count = 0;
  for (std::size_t p = 0; p < found.size(); ++p) {
    const Pair& pair = found[p];
    const PairCutoffs cutoff = cutoffs_[type[pair.i] * types_ + type[pair.j]];
    const float squared = dot(pair.d, pair.d);
    const auto is_angular = std::size_t(squared < cutoff.angular * cutoff.angular);
    angular[angular_count] = radial_only[radial_count] = int(p);
    angular_count += is_angular;
    radial_count += std::size_t(squared < cutoff.radial * cutoff.radial) - is_angular;
  }
  std::copy_n(radial_only.begin(), radial_count, angular.begin() + std::ptrdiff_t(angular_count));
  prepared.angular_pairs = angular_count;
  prepared.pairs.resize(angular_count + radial_count);
  for (std::size_t p = 0; p < prepared.pairs.size(); ++p) {
    const Pair& pair = found[angular[p]];
    prepared.pairs[p] = {sorted_index[pair.i], sorted_index[pair.j], pair.d};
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
  label.stress_per_virial =
      frame.volume() > 0 ? float(gpa_per_ev_per_cubic_angstrom / frame.volume()) : 0;
  for (int i = 0; i < virial_size; ++i) {
    label.virial[i] = float(frame.virial[i] - fixed.virial[i]);
  }
  prepared.force_labels.resize(frame.atoms());
  for (int atom = 0; atom < int(frame.forces.size()); ++atom) {
    const int i = prepared.input_index[atom];
    const Vector& f = frame.forces[i];
    const Vector zbl = fixed.forces.empty() ? Vector{} : fixed.forces[i];
    const double of_type = weighting_.by_type[prepared.type_of(atom)];
    const double delta = weighting_.delta;
    const double of_size = delta > 0 ? delta / (delta + std::hypot(f[0], f[1], f[2])) : 1;
    prepared.force_labels[atom] = {
        {float(f[0] - zbl[0]), float(f[1] - zbl[1]), float(f[2] - zbl[2])},
        float(weight * of_type * of_type * of_size)};
  }
}

}  // namespace nep
