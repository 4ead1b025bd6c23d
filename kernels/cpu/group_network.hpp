// The parts of a step that take a group of atoms as the rows of a matrix: the radial descriptors
// and the network. docs/architecture.md derives the step.
#pragma once

#include "kernels/cpu/kernels.hpp"
#include "kernels/cpu/products.hpp"
#include "kernels/math/neuron.hpp"

namespace nep::cpu::NEP_ISA {

// Hands out a thread's scratch, as a row for each atom of a group.
struct GroupScratch {
  float* next;

  Rows take(int width) {
    const Rows rows{next, width};
    next += std::ptrdiff_t(max_group_atoms) * width;
    return rows;
  }
};

// A group's part of an array of the frame.
NEP_HD Rows rows_of(const AtomGroup& group, float* array, int width) {
  return {Rows{array, width}[group.first], width};
}

class GroupNetwork {
 public:
  GroupNetwork(const ModelView& model, const FrameView& frame, const FrameState& state,
               const AtomGroup& group)
      : model_(model),
        shape_(model.shape),
        frame_(frame),
        group_(group),
        inputs_(rows_of(group, state.inputs, shape_.descriptor_width())),
        hidden_(rows_of(group, state.hidden, shape_.neuron_width())),
        dU_dq_(rows_of(group, state.dU_dq, shape_.descriptor_width())),
        dU_dR_(slots_of(state.dU_dR)) {}

  const Rows& inputs() const { return inputs_; }
  const Rows& dU_dq() const { return dU_dq_; }

  // `moments` is R or its tangent.
  NEP_KERNEL void radial_descriptors(float* moments, const Rows out) const {
    const Rows slots = slots_of(moments);
    const std::ptrdiff_t basis = shape_.radial.basis;
    const std::ptrdiff_t n_packs = packs_of(shape_.radial.functions);
    for_each_tile(group_.count, int(n_packs), [&](auto& tile, int a, int n) {
      for (int u = 0; u < frame_.types; ++u) {
        const float* const left = slots[a] + u * slot_width();
        const Pack* const c = packs(model_.parameters + radial_c(u)) + n;
        for (std::ptrdiff_t k = 0; k < basis; ++k) {
          tile.add(left + k, slots.step, c + k * n_packs);
        }
      }
      tile.store(packs(out[a]) + n, out.packs());
    });
  }

  // From the descriptors in inputs(), finds dU/dq and dU/dR. Returns the energy.
  double forward(GroupScratch scratch) const {
    const Rows dU_dz = scratch.take(shape_.neuron_width());
    normalize<true>(inputs_);
    multiply(inputs_.by_rows(), weights(), hidden_,
             {group_.count, shape_.descriptors + 1, h_packs()});
    const double energy = activate(dU_dz);
    through_transposed_weights(dU_dz, dU_dq_);
    through_radial_c();
    return energy;
  }

  // From the tangents of the descriptors, finds dL/dq and the gradient of all but the angular c.
  void backward(float dL_dE, const Rows& tangents, float* radial_tangents, const Rows& dL_dq,
                GroupScratch scratch, Accumulators& out) const {
    const Rows dL_dz = scratch.take(shape_.neuron_width());
    const Rows dU_dz = scratch.take(shape_.neuron_width());
    normalize<false>(tangents);
    multiply(tangents.by_rows(), weights(), dL_dz, {group_.count, shape_.descriptors, h_packs()});
    neuron_gradients(dL_dE, dL_dz, dU_dz, out.totals);
    through_transposed_weights(dL_dz, dL_dq);

    add_gradient({inputs_, dL_dz}, {tangents, dU_dz}, shape_.descriptors + 1, shape_.neurons,
                 out.totals + shape_.weights(group_.type));
    const Rows moments = slots_of(frame_.radial_moments);
    const Rows moment_tangents = slots_of(radial_tangents);
    for (int u = 0; u < frame_.types; ++u) {
      add_gradient({moments.from(u * slot_width()), dL_dq},
                   {moment_tangents.from(u * slot_width()), dU_dq_}, shape_.radial.basis,
                   shape_.radial.functions, out.totals + radial_c(u));
    }
  }

 private:
  // Each atom's outer product of these is a part of a matrix's gradient.
  struct Factors {
    Rows left, right;
  };

  int h_packs() const { return packs_of(shape_.neurons); }
  int slot_width() const { return padded(shape_.radial.basis); }
  int radial_c(int u) const { return shape_.radial_c(group_.type, frame_.type[u]); }
  Rows slots_of(float* array) const { return rows_of(group_, array, frame_.types * slot_width()); }
  ConstRows weights() const {
    return {model_.parameters + shape_.weights(group_.type), shape_.neuron_width()};
  }
  const Pack* output_weights() const {
    return packs(model_.parameters + shape_.output_weights(group_.type));
  }

  // Values are centred and gain the bias input; tangents are only scaled.
  template <bool Values>
  void normalize(const Rows rows) const {
    const Pack* const mean = packs(model_.mean + group_.type * rows.step);
    const Pack* const scale = packs(model_.scale + group_.type * rows.step);
    const int descriptors = shape_.descriptors;
    const int atoms = group_.count;
    for (int d = 0; d < packs_of(descriptors); ++d) {
      const Pack shift = Values ? mean[d] : Pack{};
      const Pack factor = scale[d];
      for (int a = 0; a < atoms; ++a) {
        packs(rows[a])[d] = (packs(rows[a])[d] - shift) * factor;
      }
    }
    for (int a = 0; a < atoms; ++a) {
      rows[a][descriptors] = Values ? 1 : 0;
    }
  }

  void through_transposed_weights(const Rows& dU_dz, const Rows& dU_dq) const {
    const int width = padded(shape_.descriptors);
    multiply(dU_dz.by_rows(),
             {model_.transposed + TransposedLayout{shape_}.weights(group_.type), width}, dU_dq,
             {group_.count, shape_.neurons, width / lanes});
    for (int a = 0; a < group_.count && width < dU_dq.step; ++a) {
      *packs(dU_dq[a] + width) = Pack{};
    }
  }

  void through_radial_c() const {
    for (int u = 0; u < frame_.types; ++u) {
      const int c = TransposedLayout{shape_}.radial_c(group_.type, frame_.type[u]);
      multiply(dU_dq_.by_rows(), {model_.transposed + c, slot_width()},
               dU_dR_.from(u * slot_width()),
               {group_.count, shape_.radial.functions, packs_of(shape_.radial.basis)});
    }
  }

  // Replaces z by tanh z. Returns the group's energy.
  NEP_KERNEL double activate(const Rows dU_dz) const {
    const Pack* const w1 = output_weights();
    const Rows hidden = hidden_;
    Pack energy{};
    for (int j = 0; j < h_packs(); ++j) {
      for (int a = 0; a < group_.count; ++a) {
        const Pack h = activation(packs(hidden[a])[j]);
        packs(hidden[a])[j] = h;
        packs(dU_dz[a])[j] = neuron_slope(w1[j], h);
        energy += w1[j] * h;
      }
    }
    return sum_of_lanes(energy) +
           double(group_.count) * model_.parameters[shape_.energy_offset(group_.type)];
  }

  // Replaces the tangent of z by dL/dz.
  NEP_KERNEL void neuron_gradients(float dL_dE, const Rows z, const Rows dU_dz,
                                   double* totals) const {
    const Pack* const w1 = output_weights();
    const Rows hidden = hidden_;
    for (int j = 0; j < h_packs(); ++j) {
      Pack dL_dw1{};
      for (int a = 0; a < group_.count; ++a) {
        const Pack h = packs(hidden[a])[j];
        const NeuronGradient<Pack> neuron = neuron_gradient(w1[j], h, packs(z[a])[j], dL_dE);
        packs(z[a])[j] = neuron.dL_dz;
        packs(dU_dz[a])[j] = neuron_slope(w1[j], h);
        dL_dw1 += neuron.dL_dw1;
      }
      add_in_double(dL_dw1, totals + shape_.output_weights(group_.type) + j * lanes);
    }
    totals[shape_.energy_offset(group_.type)] += dL_dE * float(group_.count);
  }

  // The right factors may go on past `columns`.
  NEP_KERNEL void add_gradient(const Factors one, const Factors other, int rows, int columns,
                               double* totals) const {
    const std::ptrdiff_t width = padded(columns);
    const int atoms = group_.count;
    for_each_tile(rows, packs_of(columns), [&](auto& tile, int row, int first) {
      for (int a = 0; a < atoms; ++a) {
        tile.add(one.left[a] + row, 1, packs(one.right[a]) + first);
        tile.add(other.left[a] + row, 1, packs(other.right[a]) + first);
      }
      tile.keep_first_lanes(columns - first * lanes);
      tile.add_to(totals + row * width + first * lanes, width);
    });
  }

  const ModelView& model_;
  const Shape shape_;
  const FrameView& frame_;
  const AtomGroup group_;
  const Rows inputs_, hidden_, dU_dq_, dU_dR_;  // this group's part of the state
};

}  // namespace nep::cpu::NEP_ISA
