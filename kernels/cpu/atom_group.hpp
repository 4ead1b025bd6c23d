// The forward and backward passes of a group of atoms, from moments to moments.
#pragma once

#include "kernels/cpu/angular_sums.hpp"
#include "kernels/cpu/group_network.hpp"

namespace nep::cpu::NEP_ISA {

template <int L>
class GroupPass {
 public:
  GroupPass(const ModelView& model, const FrameView& frame, const FrameState& state,
            const AtomGroup& group)
      : shape_(model.shape),
        frame_(frame),
        group_(group),
        angular_(model, frame, state, group.type),
        network_(model, frame, state, group),
        sums_(rows_of(group, state.sums, sum_floats(shape_))),
        dU_ds_(rows_of(group, state.dU_ds, sum_floats(shape_))) {}

  // Energy, dU/dR and dU/dA.
  void forward(Accumulators& out) const {
    const auto sums = [value = packs(sums_.data)](std::ptrdiff_t i) { return value[i]; };
    const auto slopes = [value = network_.dU_dq().data](std::ptrdiff_t d) {
      return load_unaligned(value + d);
    };

    network_.radial_descriptors(frame_.radial_moments, network_.inputs());
    for (int a = 0; a < group_.count; ++a) {
      angular_.sum(group_.first + a, packs(sums_[a]));
    }
    angular_descriptors(sums, network_.inputs());
    out.energy += network_.forward({out.scratch});
    through_invariants(sums, slopes, packs(dU_ds_.data));
    for (int a = 0; a < group_.count; ++a) {
      angular_.pull_back(group_.first + a, packs(dU_ds_[a]));
    }
  }

  // Adds the gradient of e U + (dU/dM) * (the moments' tangent).
  void backward(const FrameSlopes& frame_slopes, Accumulators& out) const {
    GroupScratch scratch{out.scratch};
    const Rows input_tangents = scratch.take(shape_.descriptor_width());
    const Rows dL_dq = scratch.take(shape_.descriptor_width());
    const Rows sum_tangents = scratch.take(sums_.step);
    float* const c_gradient = out.gradient + shape_.angular_c(group_.type, 0);
    const auto sums = [value = packs(sums_.data),
                       tangent = packs(sum_tangents.data)](std::ptrdiff_t i) {
      return Dual<Pack>{value[i], tangent[i]};
    };
    const auto slopes = [value = network_.dU_dq().data, tangent = dL_dq.data](std::ptrdiff_t d) {
      return Dual<Pack>{load_unaligned(value + d), load_unaligned(tangent + d)};
    };

    network_.radial_descriptors(out.radial_tangents, input_tangents);
    for (int a = 0; a < group_.count; ++a) {
      angular_.tangent(group_.first + a, packs(dU_ds_[a]), frame_slopes, packs(sum_tangents[a]),
                       packs(scratch.next), c_gradient);
    }
    angular_descriptors(sums, input_tangents);
    network_.backward(frame_slopes.dL_dE, input_tangents, out.radial_tangents, dL_dq, scratch, out);
    const Rows& dL_ds = dU_ds_;  // which have done their part
    through_invariants(sums, slopes, packs(dL_ds.data));
    for (int a = 0; a < group_.count; ++a) {
      angular_.finish_gradient(group_.first + a, packs(dL_ds[a]), c_gradient);
    }
  }

 private:
  static constexpr int harmonics = padded(harmonic_count(L));

  // Calls body(the place of its first sum, that of its first descriptor) for each atom and pack of
  // n, from the last pack down.
  template <class Body>
  NEP_HD void for_each_pack(Body body) const {
    const std::ptrdiff_t n_packs = packs_of(shape_.angular.functions);
    const std::ptrdiff_t width = shape_.descriptor_width();
    const std::ptrdiff_t atoms = group_.count;
    for (int n = int(n_packs) - 1; n >= 0; --n) {
      const std::ptrdiff_t first = shape_.angular_descriptor(0, n * lanes);
      for (std::ptrdiff_t a = 0; a < atoms; ++a) {
        body((a * n_packs + n) * harmonics, a * width + first);
      }
    }
  }

  // Each store's unused lanes fall on the next row of descriptors. So the last pack of n, which
  // alone has such lanes, must go first.
  template <class Sums>
  NEP_KERNEL void angular_descriptors(Sums sums, const Rows out) const {
    const std::ptrdiff_t functions = shape_.angular.functions;
    const unsigned extras = shape_.extras;
    for_each_pack([&](std::ptrdiff_t first, std::ptrdiff_t d) {
      invariants<L>(
          extras, [&](int m) { return sums(first + m); },
          [&](int row, Pack q) { store_unaligned(q, out.data + d + row * functions); });
    });
    for (int a = 0; a < group_.count; ++a) {
      store_unaligned(Pack{}, out[a] + shape_.descriptors);
    }
  }

  // Unused lanes of `slopes` are finite and meet sums that are 0.
  template <class Sums, class Slopes>
  NEP_KERNEL void through_invariants(Sums sums, Slopes slopes, Pack* out) const {
    const std::ptrdiff_t functions = shape_.angular.functions;
    const unsigned extras = shape_.extras;
    for_each_pack([&](std::ptrdiff_t first, std::ptrdiff_t d) {
      invariants_adjoint<L>(
          extras, [&](int m) { return sums(first + m); },
          [&](int row) { return slopes(d + row * functions); }, out + first);
      static_for<harmonic_count(L), harmonics>([&](int m) { out[first + m] = Pack{}; });
    });
  }

  const Shape& shape_;
  const FrameView& frame_;
  const AtomGroup group_;
  const AngularSums<L> angular_;
  const GroupNetwork network_;
  const Rows sums_, dU_ds_;  // this group's part of the state
};

}  // namespace nep::cpu::NEP_ISA
