#include "src/analysis/clues.hpp"

#include "src/analysis/errors.hpp"

namespace nep {

// The repulsion is a potential of (sum of the radii / r)^8 / 8, in eV.
FrameClues clues_of(const Frame& frame, const PreparedFrame& prepared) {
  NEP_ASSERT(prepared.atoms() == frame.atoms());
  std::vector<float> radii(frame.atoms());
  for (int atom = 0; atom < frame.atoms(); ++atom) {
    radii[atom] = float(zbl_radius(frame.elements[prepared.input_index[atom]]));
  }
  std::vector<Vec3<float>> pushes(frame.atoms());
  float shortest_squared = INFINITY;
  float largest_ratio = 0;
  double energy = 0;
  for (const auto& [i, j, d] : std::span(prepared.pairs).first(prepared.angular_pairs)) {
    const float inverse = 1 / std::max(dot(d, d), 0.01F);
    const float ratio = (radii[i] + radii[j]) * (radii[i] + radii[j]) * inverse;
    const float power = (ratio * ratio) * (ratio * ratio);
    const Vec3<float> push = d * (power * inverse);
    pushes[j] = pushes[j] + push;
    pushes[i] = pushes[i] - push;
    energy += power / 8;
    shortest_squared = std::min(shortest_squared, dot(d, d));
    largest_ratio = std::max(largest_ratio, ratio);
  }
  ErrorSum sum;
  for (int atom = 0; atom < int(frame.forces.size()); ++atom) {
    const Vector& force = frame.forces[prepared.input_index[atom]];
    sum.add(force[0], pushes[atom].x);
    sum.add(force[1], pushes[atom].y);
    sum.add(force[2], pushes[atom].z);
  }
  const bool can_tell =
      sum.label_squares > 1e-2 * sum.count && sum.prediction_squares > 1e-4 * sum.count;
  return {.shortest_distance = std::sqrt(shortest_squared),
          .tightness = std::sqrt(largest_ratio),
          .neighbours = 2 * float(prepared.angular_pairs) / float(frame.atoms()),
          .repulsion = float(energy / frame.atoms()),
          .force_cosine = can_tell ? float(sum.cosine()) : NAN,
          .force_factor = can_tell ? float(std::abs(sum.label_factor())) : NAN};
}

LabelSizes::LabelSizes(const Frame& frame) {
  Vector sum{};
  for (const auto& [x, y, z] : frame.forces) {
    largest_force = std::max(largest_force, x * x + y * y + z * z);
    rms_force += x * x + y * y + z * z;
    sum = {sum[0] + x, sum[1] + y, sum[2] + z};
  }
  largest_force = std::sqrt(largest_force);
  rms_force = std::sqrt(rms_force / frame.atoms());
  net_force = std::hypot(sum[0], sum[1], sum[2]) / std::sqrt(frame.atoms());
  if (frame.has_virial) {
    const auto [lowest, highest] = std::ranges::minmax(frame.virial);
    virial = std::max(highest, -lowest) / frame.atoms();
  }
}

}  // namespace nep
