#include "src/analysis/audit.hpp"
#include "src/analysis/errors.hpp"

namespace nep {
namespace {

FrameClues::Likeness likeness_of(const ErrorSum& sum, double least_label, double least_repulsion) {
  if (sum.label_squares <= least_label * least_label * sum.count ||
      sum.prediction_squares <= least_repulsion * least_repulsion * sum.count) {
    return {};
  }
  return {float(sum.cosine()), float(std::abs(sum.label_factor()))};
}

ErrorSum compare_shear(const Frame& frame, const std::array<float, virial_size>& virial) {
  const double label_mean = (frame.virial[0] + frame.virial[1] + frame.virial[2]) / 3;
  const double mean = (virial[0] + virial[1] + virial[2]) / 3;
  ErrorSum sum;
  for (int i = 0; i < virial_size; ++i) {
    sum.add((frame.virial[i] - (i < 3 ? label_mean : 0)) / frame.atoms(),
            (virial[i] - (i < 3 ? mean : 0)) / frame.atoms());
  }
  return sum;
}

}  // namespace

// The repulsion is a potential of (sum of the radii / r)^8 / 8, in eV.
FrameClues clues_of(const Frame& frame, const PreparedFrame& prepared) {
  std::vector<float> radii(frame.atoms());
  for (int atom = 0; atom < frame.atoms(); ++atom) {
    radii[atom] = float(zbl_radius(frame.elements[prepared.input_index[atom]]));
  }
  std::vector<Vec3<float>> pushes(frame.atoms());
  std::array<float, virial_size> virial{};
  float shortest_squared = INFINITY;
  for (const auto& [i, j, d] : std::span(prepared.pairs).first(prepared.angular_pairs)) {
    const float inverse = 1 / std::max(dot(d, d), 0.01F);
    const float ratio = (radii[i] + radii[j]) * (radii[i] + radii[j]) * inverse;
    const Vec3<float> push = d * ((ratio * ratio) * (ratio * ratio) * inverse);
    pushes[j] = pushes[j] + push;
    pushes[i] = pushes[i] - push;
    add_virial(d, push * -1.F, virial.data());
    shortest_squared = std::min(shortest_squared, dot(d, d));
  }
  ErrorSum sum;
  for (int atom = 0; atom < int(frame.forces.size()); ++atom) {
    const Vector& force = frame.forces[prepared.input_index[atom]];
    sum.add(force[0], pushes[atom].x);
    sum.add(force[1], pushes[atom].y);
    sum.add(force[2], pushes[atom].z);
  }
  return {std::sqrt(shortest_squared), likeness_of(sum, 0.1, 0.01),
          likeness_of(compare_shear(frame, virial), 0, 0.005), 0};
}

}  // namespace nep
