// The products of one atom's angular moments with c. The sums s have an n in each lane, as
// [pack of n][harmonic], which is how the invariants take them.
#pragma once

#include "kernels/cpu/angular_pairs.hpp"

namespace nep::cpu::NEP_ISA {

template <int L>
class AngularSums {
 public:
  using Pairs = AngularPairs<L>;
  static constexpr std::ptrdiff_t width = Pairs::width;
  static constexpr std::ptrdiff_t packs_of_sums = width * lanes;  // for one pack of n
  static constexpr int most_packs = packs_of(max_functions) * packs_of_sums;

  AngularSums(const ModelView& model, const FrameView& frame, const FrameState& state, int type)
      : frame_(frame),
        state_(state),
        basis_(model.shape.angular.basis),
        functions_(model.shape.angular.functions),
        n_packs_(packs_of(functions_)),
        c_size_(model.shape.angular.size()),
        c_(model.parameters + model.shape.angular_c(type, 0)) {}

  // Finds s = c A.
  void sum(int atom, Pack* sums) const {
    const Range segments = segments_of(atom);
    const Pack* const moments = Pairs::segment_of(frame_.angular_moments, segments.first, basis_);
    apply_c(segments, moments, sums);
  }

  // Finds dU/dA from dU/ds.
  NEP_KERNEL void pull_back(int atom, const Pack* dU_ds) const {
    Pack rows[most_packs];  // [n][pack of harmonics]
    for (int n = 0; n < n_packs_; ++n) {
      to_rows<width>(dU_ds + n * packs_of_sums, rows + n * packs_of_sums, width);
    }
    const Range segments = segments_of(atom);
    const std::ptrdiff_t c_step = n_packs_ * lanes;
    const std::ptrdiff_t functions = functions_;
    for_each_tile<width>(basis_, [&](const auto& empty, int k, int first) {
      for (int i = segments.first; i < segments.end; ++i) {
        const float* const c = c_of(i) + k * c_step;
        auto tile = empty;
        for (std::ptrdiff_t n = 0; n < functions; ++n) {
          tile.add(c + n, c_step, rows + n * width + first);
        }
        tile.store(Pairs::segment_of(state_.dU_dA, i, basis_) + k * width + first, width);
      }
    });
  }

  // Finds the tangent of s, and adds the part of c's gradient that needs only dU/ds.
  void tangent(int atom, const Pack* dU_ds, const FrameSlopes& slopes, Pack* tangents,
               Pack* scratch, float* c_gradient) const {
    const Range segments = segments_of(atom);
    Pairs::tangents(basis_, frame_, atom, state_, slopes, scratch);
    apply_c(segments, scratch, tangents);
    add_c_gradient(segments, scratch, dU_ds, c_gradient);
  }

  // Adds the rest of c's gradient, from dL/ds.
  void finish_gradient(int atom, const Pack* dL_ds, float* c_gradient) const {
    const Range segments = segments_of(atom);
    add_c_gradient(segments, Pairs::segment_of(frame_.angular_moments, segments.first, basis_),
                   dL_ds, c_gradient);
  }

 private:
  Range segments_of(int atom) const {
    return {frame_.first_segment[atom], frame_.first_segment[atom + 1]};
  }
  const float* c_of(int segment) const { return c_ + frame_.segments[segment].type * c_size_; }

  // Here and below, `moments` are A or its tangent, from the first of the segments on.
  NEP_KERNEL void apply_c(Range segments, const Pack* moments, Pack* sums) const {
    Pack rows[most_packs];  // [n][pack of harmonics]
    for (std::ptrdiff_t n = functions_; n % lanes != 0; ++n) {
      static_for<0, width>([&](int j) { rows[n * width + j] = in_register(Pack{}); });
    }
    const std::ptrdiff_t c_step = n_packs_ * lanes;
    for_each_tile<width>(functions_, [&](auto& tile, int n, int first) {
      const Pack* row = moments + first;
      // About the next atom's, of which the tiles of a strip fetch different cache lines.
      const std::ptrdiff_t ahead = 3 * basis_ * width + (n == 0 ? 0 : 2);
      for (int i = segments.first; i < segments.end; ++i) {
        const float* c = c_of(i) + n;
        for (int k = 0; k < basis_; ++k, c += c_step, row += width) {
          prefetch(row + ahead, 1);
          tile.add(c, 1, row);
        }
      }
      tile.store(rows + n * width + first, width);
    });
    for (int n = 0; n < n_packs_; ++n) {
      from_rows<width>(rows + n * packs_of_sums, sums + n * packs_of_sums);
    }
  }

  NEP_KERNEL void add_c_gradient(Range segments, const Pack* moments, const Pack* dU_ds,
                                 float* gradient) const {
    in_chunks<12>(basis_, [&](int k, auto height) {
      for (int i = segments.first; i < segments.end; ++i) {
        const float* const left = floats(moments + ((i - segments.first) * basis_ + k) * width);
        for (int n = 0; n < n_packs_; ++n) {
          Tile<height, 1> tile;
#pragma GCC unroll 4
          for (int m = 0; m < Pairs::harmonics; ++m) {
            tile.add(left + m, width * lanes, dU_ds + n * packs_of_sums + m);
          }
          tile.add_to(packs(gradient + frame_.segments[i].type * c_size_) + k * n_packs_ + n,
                      n_packs_);
        }
      }
    });
  }

  const FrameView& frame_;
  const FrameState& state_;
  int basis_, functions_, n_packs_;
  std::ptrdiff_t c_size_;  // floats in the c of one pair of types
  const float* c_;         // of the centre's type
};

}  // namespace nep::cpu::NEP_ISA
