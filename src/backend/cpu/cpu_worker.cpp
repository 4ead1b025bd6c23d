#include "src/backend/cpu/cpu_worker.hpp"

#include <algorithm>
#include <utility>

namespace nep::cpu {
namespace {

constexpr int quad = 4;  // floats in a stored vector

void wait_for(Worker::Crew crew) {
  if (crew.size() > 1) {
#pragma omp barrier
  }
}

Vec3<float> sum_over_slots(const float* forces, std::size_t atom, std::size_t types) {
  Vec3<float> sum{};
  for (std::size_t i = atom * types * quad; i < (atom + 1) * types * quad; i += quad) {
    sum = sum + Vec3<float>{forces[i], forces[i + 1], forces[i + 2]};
  }
  return sum;
}

}  // namespace

void Worker::prepare_gradient() {
  gradient_.grow_to(shape_.parameters());
  totals_.resize(shape_.parameters());
}

double Worker::gradient_bytes(const Shape& shape) {
  return double(shape.parameters()) * (sizeof(float) + sizeof(double));
}

double Worker::bytes_per_atom(const Shape& shape) {
  return sizeof(float) *
         (2.0 * (shape.descriptor_width() + sum_floats(shape) + padded(shape.radial.basis) + quad) +
          shape.neuron_width() + double(segment_floats(shape)));
}

void Worker::allocate_state(const PackedFrame& frame) {
  const std::size_t atoms = frame.atoms();
  const std::size_t sums = atoms * sum_floats(shape_);
  const std::size_t segment = segment_floats(shape_);
  const std::size_t radial_width = padded(shape_.radial.basis);
  const std::pair<float**, std::size_t> arrays[] = {
      {&state_.inputs, atoms * shape_.descriptor_width()},
      {&state_.hidden, atoms * shape_.neuron_width()},
      {&state_.dU_dq, atoms * shape_.descriptor_width()},
      {&state_.sums, sums},
      {&state_.dU_ds, sums},
      {&state_.dU_dA, (frame.segments.size() + 1) * segment},
      {&state_.dU_dR, (frame.slots() + 1) * radial_width},
      {&state_.dL_dF, (frame.slots() + 1) * quad}};
  std::size_t total = 0;
  for (const auto& [array, count] : arrays) {
    total += count;
  }
  float* next = state_memory_.grow_to(total);
  for (const auto& [array, count] : arrays) {
    *array = std::exchange(next, next + count);
  }
  std::fill_n(state_.dU_dA + frame.segments.size() * segment, segment, 0.F);
  std::fill_n(state_.dU_dR + frame.slots() * radial_width, radial_width, 0.F);
  std::fill_n(state_.dL_dF + frame.slots() * quad, quad, 0.F);
}

void Worker::start_frame(const PackedFrame& frame) {
  const std::size_t force_floats = (frame.slots() + 1) * quad;
  out_ = {};
  out_.forces = forces_.grow_to(force_floats);
  out_.totals = totals_.data();
  out_.gradient = gradient_.data();
  out_.scratch = scratch(scratch_floats(shape_, frame.types.size(), frame.most_blocks_of_an_atom));
  std::fill_n(out_.forces, force_floats, 0.F);
}

Range Worker::share_of(std::size_t count, Crew crew) const {
  const std::size_t member = this - crew.data();
  return {int(count * member / crew.size()), int(count * (member + 1) / crew.size())};
}

void Worker::forces_pass(const ModelView& model, PackedFrame& frame, Crew crew) {
  if (this == crew.data()) {
    allocate_state(frame);
  }
  start_frame(frame);
  wait_for(crew);
  const FrameView view = frame.view();
  kernels_.forward(model, view, share_of(frame.groups.size(), crew), crew[0].state_, out_);
  wait_for(crew);
  kernels_.angular_forces(shape_, view, share_of(frame.angular.size(), crew), crew[0].state_, out_);
  kernels_.radial_forces(shape_, view, share_of(frame.radial.size(), crew), crew[0].state_, out_);
  wait_for(crew);
}

Prediction Worker::predict(const ModelView& model, PackedFrame& frame, bool descriptors) {
  forces_pass(model, frame, {this, 1});
  Prediction prediction;
  prediction.energy = out_.energy;
  std::ranges::copy(out_.virial, prediction.virial.begin());
  prediction.forces.reserve(frame.atoms());
  for (std::size_t atom = 0; atom < std::size_t(frame.atoms()); ++atom) {
    const Vec3<float> force = sum_over_slots(out_.forces, atom, frame.types.size());
    prediction.forces.push_back({force.x, force.y, force.z});
    if (descriptors) {
      const float* const row = state_.inputs + atom * shape_.descriptor_width();
      prediction.descriptors.insert(prediction.descriptors.end(), row, row + shape_.descriptors);
    }
  }
  return prediction;
}

LossSums Worker::loss(const ModelView& model, PackedFrame& frame, const LossSettings& settings,
                      bool with_gradient, Crew crew) {
  forces_pass(model, frame, crew);
  const std::size_t types = frame.types.size();
  const Range atoms = share_of(frame.atoms(), crew);
  const LossTerm force_term = term_for(target::force, frame.label.is_unusual, settings);
  LossSums own{};
  for (int atom = atoms.first; atom < atoms.end; ++atom) {
    Vec3<float> force{};
    for (const Worker& member : crew) {
      force = force + sum_over_slots(member.out_.forces, atom, types);
    }
    const Vec3<float> slope = force_loss(force, frame.force_labels[atom], force_term, own);
    const float stored[quad] = {slope.x, slope.y, slope.z, 0};
    for (std::size_t slot = atom * types; slot < (atom + 1) * types; ++slot) {
      std::ranges::copy(stored, crew[0].state_.dL_dF + slot * quad);
    }
  }
  force_sums_ = own;
  wait_for(crew);

  LossSums sums{};
  double energy = 0;
  double virial[virial_size] = {};
  for (const Worker& member : crew) {
    sums += member.force_sums_;
    energy += member.out_.energy;
    for (int i = 0; i < virial_size; ++i) {
      virial[i] += member.out_.virial[i];
    }
  }
  const FrameSlopes slopes = frame_loss(energy, virial, frame.atoms(), frame.label, settings, sums);
  if (with_gradient) {
    gradient_pass(model, frame, slopes, crew);
  }
  wait_for(crew);
  return sums;
}

void Worker::gradient_pass(const ModelView& model, PackedFrame& frame, const FrameSlopes& slopes,
                           Crew crew) {
  const FrameView view = frame.view();
  const FrameState& state = crew[0].state_;
  const std::size_t atom_floats = frame.types.size() * padded(shape_.radial.basis);
  const std::size_t floats = (frame.atoms() + 1) * atom_floats;
  out_.radial_tangents = radial_tangents_.grow_to(floats);
  std::fill_n(out_.radial_tangents, floats, 0.F);
  kernels_.radial_tangents(shape_, view, share_of(frame.radial.size(), crew), state, slopes, out_);
  wait_for(crew);

  const Range groups = share_of(frame.groups.size(), crew);
  if (groups.first == groups.end) {
    return;
  }
  const AtomGroup& last = frame.groups[groups.end - 1];
  for (const Worker& member : crew) {  // each collects the rows of its own atoms
    for (std::size_t i = frame.groups[groups.first].first * atom_floats;
         &member != this && i < (last.first + last.count) * atom_floats; ++i) {
      out_.radial_tangents[i] += member.out_.radial_tangents[i];
    }
  }
  kernels_.backward(model, view, groups, state, slopes, out_);
  flush_gradient(frame);
}

void Worker::flush_gradient(const PackedFrame& frame) {
  for (const int t : frame.types) {
    for (const int u : frame.types) {
      const int first = shape_.angular_c(t, u);
      kernels_.flush(gradient_.data() + first, shape_.angular.size(), totals_.data() + first);
    }
  }
}

}  // namespace nep::cpu
