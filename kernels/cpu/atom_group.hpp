// The forward and backward passes of a group of atoms: descriptors, network and gradient.
// docs/architecture.md derives the step.
#pragma once

#include "kernels/cpu/angular_pairs.hpp"
#include "kernels/math/neuron.hpp"

namespace nep::cpu::NEP_ISA {

template <int L>
class GroupPass {
 public:
  GroupPass(const ModelView& model, const FrameView& frame, const FrameState& state,
            const AtomGroup& group, float* scratch)
      : model_(model),
        shape_(model.shape),
        frame_(frame),
        state_(state),
        pairs_(model, frame, state, group.type),
        first_(group.first),
        atoms_(group.count),
        type_(group.type),
        n_packs_(packs_of(shape_.angular.functions)),
        inputs_(rows_of(state.inputs, shape_.descriptor_width())),
        hidden_(rows_of(state.hidden, shape_.neuron_width())),
        of_inputs_(rows_of(state.of_inputs, shape_.descriptor_width())),
        sums_(rows_of(state.sums, sums_width())),
        of_sums_(rows_of(state.of_sums, sums_width())),
        scratch_(scratch) {}

  // Energy, angular forces and dU/dR.
  void forward(Accumulators& out) {
    const Rows of_z = take_rows(shape_.neuron_width());
    radial_descriptors(frame_.radial_moments, inputs_);
    Pack* kept = packs(scratch_);
    for (int a = 0; a < atoms_; ++a) {
      pairs_.sum(first_ + a, packs(sums_[a]), kept);
      angular_descriptors(inputs_[a], [&](int i) { return packs(sums_[a])[i]; });
    }
    normalize(inputs_, true);
    multiply(inputs_.by_rows(), weights(), hidden_, {atoms_, shape_.descriptors + 1, h_packs()});
    out.energy += activate(of_z);
    through_transposed_weights(of_z, of_inputs_);

    const Expansion& radial = shape_.radial;
    for (int u = 0; u < frame_.types; ++u) {
      const int c = TransposedLayout{shape_}.radial_c(type_, frame_.type[u]);
      multiply(of_inputs_.by_rows(), {model_.transposed + c, padded(radial.basis)},
               {state_.of_radial + slot_offset(u), slot_step()},
               {atoms_, radial.functions, packs_of(radial.basis)});
    }
    const Pack* next_kept = packs(scratch_);
    VirialSum virial;
    for (int a = 0; a < atoms_; ++a) {
      through_invariants([&](int i) { return packs(sums_[a])[i]; },
                         [&](int d) { return load_unaligned(of_inputs_[a] + d); },
                         packs(of_sums_[a]));
    }
    for (int a = 0; a < atoms_; ++a) {
      pairs_.pull(first_ + a, packs(of_sums_[a]), next_kept, quads(out.forces), virial);
    }
    virial.move_to(out.virial);
  }

  // Adds the gradient of e U + (dU/dM) * (the moments' tangent).
  void backward(const FrameSlopes& slopes, const float* radial_tangents, float* gradient) {
    const Rows input_tangents = take_rows(shape_.descriptor_width());
    const Rows loss_of_inputs = take_rows(shape_.descriptor_width());
    const Rows loss_of_z = take_rows(shape_.neuron_width());
    const Rows of_z = take_rows(shape_.neuron_width());
    const Rows sum_tangents = take_rows(sums_width());
    const Rows of_radial = take_rows(shape_.radial.width());
    Pack* const c_gradient = packs(gradient + shape_.angular_c(type_, 0));
    const auto dual_sums = [&](int a) {
      return [value = packs(sums_[a]), tangent = packs(sum_tangents[a])](int i) {
        return Dual<Pack>{value[i], tangent[i]};
      };
    };

    radial_descriptors(radial_tangents, input_tangents);
    Pack* kept = packs(scratch_);
    for (int a = 0; a < atoms_; ++a) {
      pairs_.tangent(first_ + a, packs(of_sums_[a]), slopes, packs(sum_tangents[a]), kept,
                     c_gradient);
      angular_descriptors(input_tangents[a], dual_sums(a));
    }
    normalize(input_tangents, false);
    multiply(input_tangents.by_rows(), weights(), loss_of_z,
             {atoms_, shape_.descriptors, h_packs()});
    neuron_gradients(slopes.of_energy, loss_of_z, of_z, gradient);
    through_transposed_weights(loss_of_z, loss_of_inputs);

    const Rows weight_gradient{gradient + shape_.weights(type_), shape_.neuron_width()};
    multiply(inputs_.by_columns(), {loss_of_z.data, loss_of_z.step}, weight_gradient,
             {shape_.descriptors + 1, atoms_, h_packs()}, Write::add);
    multiply(input_tangents.by_columns(), {of_z.data, of_z.step}, weight_gradient,
             {shape_.descriptors, atoms_, h_packs()}, Write::add);
    add_radial_gradient(frame_.radial_moments, loss_of_inputs, of_radial, gradient);
    add_radial_gradient(radial_tangents, of_inputs_, of_radial, gradient);

    kept = packs(scratch_);
    for (int a = 0; a < atoms_; ++a) {
      Pack loss_of_sums[AngularPairs<L>::max_packs * harmonics];
      const auto dual_slopes = [&](int d) {
        return Dual<Pack>{load_unaligned(of_inputs_[a] + d), load_unaligned(loss_of_inputs[a] + d)};
      };
      through_invariants(dual_sums(a), dual_slopes, loss_of_sums);
      pairs_.finish_gradient(first_ + a, loss_of_sums, kept, c_gradient);
    }
  }

 private:
  static constexpr int harmonics = harmonic_count(L);

  int h_packs() const { return packs_of(shape_.neurons); }
  int sums_width() const { return n_packs_ * harmonics * lanes; }
  int slot_step() const { return frame_.types * padded(shape_.radial.basis); }
  std::ptrdiff_t slot_offset(int u) const {
    return std::ptrdiff_t(first_) * slot_step() + u * padded(shape_.radial.basis);
  }
  Rows rows_of(float* array, int width) const { return {Rows{array, width}[first_], width}; }
  ConstRows weights() const {
    return {model_.parameters + shape_.weights(type_), shape_.neuron_width()};
  }

  Rows take_rows(int width) {
    const Rows rows{scratch_, width};
    scratch_ += max_group_atoms * width;
    return rows;
  }

  // `moments` is R or its tangent.
  void radial_descriptors(const float* moments, const Rows& out) const {
    const Expansion& radial = shape_.radial;
    for (int u = 0; u < frame_.types; ++u) {
      multiply({moments + slot_offset(u), slot_step(), 1},
               {model_.parameters + shape_.radial_c(type_, frame_.type[u]), radial.width()}, out,
               {atoms_, radial.basis, packs_of(radial.functions)},
               u == 0 ? Write::replace : Write::add);
    }
  }

  void add_radial_gradient(const float* moments, const Rows& of_inputs, const Rows& scratch,
                           float* gradient) const {
    const Expansion& radial = shape_.radial;
    const int n_packs = packs_of(radial.functions);
    for (int a = 0; a < atoms_; ++a) {  // the padding holds angular descriptors
      for (int n = 0; n < n_packs; ++n) {
        packs(scratch[a])[n] = first_lanes(packs(of_inputs[a])[n], radial.functions - n * lanes);
      }
    }
    for (int u = 0; u < frame_.types; ++u) {
      multiply({moments + slot_offset(u), 1, slot_step()}, {scratch.data, scratch.step},
               {gradient + shape_.radial_c(type_, frame_.type[u]), radial.width()},
               {radial.basis, atoms_, n_packs}, Write::add);
    }
  }

  // Each store's unused lanes fall on the next row of descriptors. So the last pack of n, which
  // alone has such lanes, goes first.
  template <class Sums>
  NEP_KERNEL void angular_descriptors(float* out, Sums sums) const {
    const int functions = shape_.angular.functions;
    for (int n = n_packs_ - 1; n >= 0; --n) {
      float* const first = out + shape_.angular_descriptor(0, n * lanes);
      invariants<L>(
          shape_.extras, [&](int m) { return sums(n * harmonics + m); },
          [&](int row, Pack q) { store_unaligned(q, first + row * functions); });
    }
    store_unaligned(Pack{}, out + shape_.descriptors);
  }

  // Unused lanes of `slopes` are finite and meet sums that are 0.
  template <class Sums, class Slopes>
  NEP_KERNEL void through_invariants(Sums sums, Slopes slopes, Pack* out) const {
    for (int n = 0; n < n_packs_; ++n) {
      invariants_adjoint<L>(
          shape_.extras, [&](int m) { return sums(n * harmonics + m); },
          [&](int row) { return slopes(shape_.angular_descriptor(row, n * lanes)); },
          out + n * harmonics);
    }
  }

  // Values are centred and gain the bias input; tangents are only scaled.
  void normalize(const Rows& rows, bool values) const {
    const Pack* const mean = packs(model_.mean + type_ * rows.step);
    const Pack* const scale = packs(model_.scale + type_ * rows.step);
    for (int a = 0; a < atoms_; ++a) {
      Pack* const row = packs(rows[a]);
      for (int d = 0; d < packs_of(shape_.descriptors); ++d) {
        row[d] = (values ? row[d] - mean[d] : row[d]) * scale[d];
      }
      rows[a][shape_.descriptors] = values ? 1 : 0;
    }
  }

  void through_transposed_weights(const Rows& of_z, const Rows& of_inputs) const {
    const int width = padded(shape_.descriptors);
    multiply(of_z.by_rows(), {model_.transposed + TransposedLayout{shape_}.weights(type_), width},
             of_inputs, {atoms_, shape_.neurons, width / lanes});
    for (int a = 0; a < atoms_ && width < of_inputs.step; ++a) {
      *packs(of_inputs[a] + width) = Pack{};
    }
  }

  // Replaces z by tanh z. Returns the group's energy.
  NEP_KERNEL double activate(const Rows& of_z) const {
    const Pack* const w1 = packs(model_.parameters + shape_.output_weights(type_));
    Pack energy{};
    for (int j = 0; j < h_packs(); ++j) {
      for (int a = 0; a < atoms_; ++a) {
        const Pack h = activation(packs(hidden_[a])[j]);
        packs(hidden_[a])[j] = h;
        packs(of_z[a])[j] = neuron_slope(w1[j], h);
        energy += w1[j] * h;
      }
    }
    return sum_of_lanes(energy) + double(atoms_) * model_.parameters[shape_.energy_offset(type_)];
  }

  // Replaces the tangent of z by dL/dz.
  NEP_KERNEL void neuron_gradients(float of_energy, const Rows& z, const Rows& of_z,
                                   float* gradient) const {
    const Pack* const w1 = packs(model_.parameters + shape_.output_weights(type_));
    for (int j = 0; j < h_packs(); ++j) {
      Pack of_w1{};
      for (int a = 0; a < atoms_; ++a) {
        const Pack h = packs(hidden_[a])[j];
        const NeuronGradient<Pack> neuron = neuron_gradient(w1[j], h, packs(z[a])[j], of_energy);
        packs(z[a])[j] = neuron.of_z;
        packs(of_z[a])[j] = neuron_slope(w1[j], h);
        of_w1 += neuron.of_w1;
      }
      packs(gradient + shape_.output_weights(type_))[j] += of_w1;
    }
    gradient[shape_.energy_offset(type_)] += of_energy * float(atoms_);
  }

  const ModelView& model_;
  const Shape shape_;
  const FrameView& frame_;
  const FrameState& state_;
  const AngularPairs<L> pairs_;
  const int first_, atoms_, type_;
  const int n_packs_;
  const Rows inputs_, hidden_, of_inputs_, sums_, of_sums_;  // this group's part of the state
  float* scratch_;                                           // what is not yet taken
};

}  // namespace nep::cpu::NEP_ISA
