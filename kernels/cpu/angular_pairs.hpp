// The passes over one atom's angular pairs. Geometry has a pair in each lane; sums and moments
// have an n or a k in each lane, as [pack][harmonic]. Nothing needs atoms to be alike, so small
// cells and many elements fill the lanes as well as large cells do.
#pragma once

#include "kernels/cpu/pair_block.hpp"
#include "kernels/cpu/products.hpp"

namespace nep::cpu::NEP_ISA {

// What the forward pass finds for a direct block and one pack of n, as [pair][n].
struct DirectPairs {
  Pack function[lanes];     // g_n
  Pack slope[lanes];        // dg_n/dr
  Pack of_function[lanes];  // dU/dg_n
};
static_assert(sizeof(DirectPairs) == direct_pair_floats * sizeof(float));

template <int L>
class AngularPairs {
 public:
  static constexpr int harmonics = harmonic_count(L);
  static constexpr int max_packs = packs_of(max_functions);  // of n or k

  AngularPairs(const ModelView& model, const FrameView& frame, const FrameState& state, int type)
      : frame_(frame),
        state_(state),
        expansion_(model.shape.angular),
        n_packs_(packs_of(expansion_.functions)),
        k_packs_(packs_of(expansion_.basis)),
        c_size_(expansion_.basis * n_packs_),
        c_(packs(model.parameters + model.shape.angular_c(type, 0))),
        transposed_c_(model.transposed + TransposedLayout{model.shape}.angular_c(type, 0)),
        transposed_step_(TransposedLayout{model.shape}.pair_size()),
        kept_packs_(kept_block_floats(model.shape) / lanes) {}

  static void build_moments(const Shape& shape, const FrameView& frame) {
    const int k_packs = packs_of(shape.angular.basis);
    for (int i = 0; i < frame.first_segment[frame.atoms]; ++i) {
      const Segment& segment = frame.segments[i];
      if (segment.type == Segment::direct) {
        continue;
      }
      Pack* const moments = moments_of(frame, segment, k_packs);
      for_each_block(frame, segment, [&](const AngularBlock& block, int b, int pairs) {
        Pack y[harmonics];
        evaluate_harmonics(block, y);
        const BasisTable basis = basis_of(block, shape.angular.basis);
        for (int k = 0; k < k_packs; ++k) {
          Pack rows[lanes];
          transpose(basis.value + k * lanes, rows);
          mix<harmonics>(y, rows, 1, pairs, moments + k * harmonics, write_of(b == 0));
        }
      });
    }
  }

  // Finds s. Direct blocks leave their harmonics at `kept`, which moves on past them.
  void sum(int atom, Pack* sums, Pack*& kept) const {
    bool first = true;
    for_each_segment(atom, [&](const Segment& segment) {
      if (segment.type != Segment::direct) {
        const Pack* const moments = moments_of(frame_, segment, k_packs_);
        prefetch(moments + k_packs_ * harmonics, k_packs_ * harmonics * sizeof(Pack));
        prefetch(frame_.angular + segment.first_block,
                 packs_of(segment.pairs) * sizeof(AngularBlock));
        apply_c(moments, segment.type, sums, first);
        return;
      }
      for_each_block(frame_, segment, [&](const AngularBlock& block, int b, int pairs) {
        prefetch(&block + 3, sizeof block);
        DirectPairs* const direct = direct_pairs(segment, b);
        evaluate_harmonics(block, kept);
        evaluate_functions(block, pairs, direct);
        for (int n = 0; n < n_packs_; ++n) {
          mix<harmonics>(kept, direct[n].function, 1, pairs, sums + n * harmonics, write_of(first));
        }
        first = false;
        kept += harmonics;
      });
    });
    zero_if(first, sums);
  }

  // Adds the forces and virial of dU/ds. `kept` is as sum() left it.
  void pull(int atom, const Pack* of_sums, const Pack*& kept, Quad* forces,
            VirialSum& virial) const {
    Quad own{};
    for_each_segment(atom, [&](const Segment& segment) {
      if (segment.type == Segment::direct) {
        for_each_block(frame_, segment, [&](const AngularBlock& block, int b, int /*pairs*/) {
          own += pull_direct(block, of_sums, kept, direct_pairs(segment, b), forces, virial);
          kept += harmonics;
        });
        return;
      }
      Pack of_moments[max_packs * harmonics];
      const Pack* const c = packs(transposed_c_ + segment.type * transposed_step_);
      for (int k = 0; k < k_packs_; ++k) {
        for (int n = 0; n < n_packs_; ++n) {
          mix<harmonics>(of_sums + n * harmonics, c + n * lanes * k_packs_ + k, k_packs_,
                         lanes_used(expansion_.functions, n), of_moments + k * harmonics,
                         write_of(n == 0));
        }
      }
      for_each_block(frame_, segment, [&](const AngularBlock& block, int /*b*/, int /*pairs*/) {
        Pack y[harmonics];
        evaluate_harmonics(block, y);
        const BasisTable basis = basis_of(block, expansion_.basis);
        Pack of_basis[padded(max_basis)];
        own += pull_block(block, y, {basis.value, basis.slope, of_basis, expansion_.basis},
                          of_moments, forces, virial);
      });
    });
    forces[std::ptrdiff_t(atom) * frame_.types] += own;
  }

  // Finds the tangent of s, and the part of c's gradient that needs only dU/ds. Direct blocks
  // leave the rest of their work at `kept`.
  void tangent(int atom, const Pack* of_sums, const FrameSlopes& slopes, Pack* tangents,
               Pack*& kept, Pack* c_gradient) const {
    bool first = true;
    for_each_segment(atom, [&](const Segment& segment) {
      if (segment.type == Segment::direct) {
        for_each_block(frame_, segment, [&](const AngularBlock& block, int b, int pairs) {
          tangent_direct(atom, block, pairs, direct_pairs(segment, b), of_sums, slopes, tangents,
                         write_of(first), kept);
          first = false;
          kept += kept_packs_;
        });
        return;
      }
      Pack moments[max_packs * harmonics];
      for_each_block(frame_, segment, [&](const AngularBlock& block, int b, int pairs) {
        tangent_moments(atom, block, pairs, slopes, moments, write_of(b == 0));
      });
      apply_c(moments, segment.type, tangents, first);
      add_c_gradient(moments, of_sums, c_gradient + segment.type * c_size_);
    });
    zero_if(first, tangents);
  }

  // Adds the rest of c's gradient, from dL/ds. `kept` is as tangent() left it.
  void finish_gradient(int atom, const Pack* loss_of_sums, Pack*& kept, Pack* c_gradient) const {
    for_each_segment(atom, [&](const Segment& segment) {
      if (segment.type != Segment::direct) {
        add_c_gradient(moments_of(frame_, segment, k_packs_), loss_of_sums,
                       c_gradient + segment.type * c_size_);
        return;
      }
      for_each_block(frame_, segment, [&](const AngularBlock& block, int b, int pairs) {
        const KeptBlock saved(kept);
        for (int n = 0; n < n_packs_; ++n) {
          Pack* const of_function = saved.loss_of_function + n * lanes;
          project(saved.y, loss_of_sums + n * harmonics, harmonics, pairs, of_function, 1);
          add_pair_gradients(block, pairs, saved, of_function,
                             direct_pairs(segment, b)[n].of_function, c_gradient + n);
        }
        kept += kept_packs_;
      });
    });
  }

 private:
  // A direct block between tangent() and finish_gradient().
  struct KeptBlock {
    Pack* y;                 // [harmonic][pair]
    Pack* basis;             // [k][pair]
    Pack* basis_tangent;     // [k][pair]
    Pack* loss_of_function;  // dL/dg_n: [pack of n][pair][n]

    explicit KeptBlock(Pack* start)
        : y(start),
          basis(y + harmonics),
          basis_tangent(basis + max_basis),
          loss_of_function(basis_tangent + max_basis) {}
  };

  // The f_k or the g_n of a block's pairs, as [j][pair].
  struct Functions {
    const Pack* value;
    const Pack* slope;
    Pack* of_value;  // receives dU/d(value)
    int count;
  };

  static Write write_of(bool first) { return first ? Write::replace : Write::add; }

  static Pack* moments_of(const FrameView& frame, const Segment& segment, int k_packs) {
    return packs(frame.angular_moments) + std::ptrdiff_t(segment.index) * k_packs * harmonics;
  }

  DirectPairs* direct_pairs(const Segment& segment, int block) const {
    return reinterpret_cast<DirectPairs*>(state_.direct_pairs) +
           std::ptrdiff_t(segment.index + block) * n_packs_;
  }

  template <class Body>
  NEP_HD void for_each_segment(int atom, Body body) const {
    for (int i = frame_.first_segment[atom]; i < frame_.first_segment[atom + 1]; ++i) {
      body(frame_.segments[i]);
    }
  }

  // Calls body(block, its number in the segment, its pairs).
  template <class Body>
  NEP_HD static void for_each_block(const FrameView& frame, const Segment& segment, Body body) {
    for (int b = 0; b * lanes < segment.pairs; ++b) {
      body(frame.angular[segment.first_block + b], b, lanes_used(segment.pairs, b));
    }
  }

  void zero_if(bool untouched, Pack* sums) const {
    for (int i = 0; untouched && i < n_packs_ * harmonics; ++i) {
      sums[i] = Pack{};
    }
  }

  NEP_HD static BasisTable basis_of(const AngularBlock& block, int count) {
    return {seed_of(block), count};
  }

  NEP_KERNEL static void evaluate_harmonics(const AngularBlock& block, Pack* y) {
    Harmonics<L, Pack>(geometry_of(block).unit).for_each([&](int m, Pack value) { y[m] = value; });
  }

  // Fills the harmonics and their tangents, and returns the tangent of the length.
  NEP_KERNEL Pack turn_harmonics(int atom, const AngularBlock& block, const FrameSlopes& slopes,
                                 Pack* __restrict__ y, Pack* __restrict__ y_tangent) const {
    const Quad* const of_forces = quads(state_.of_forces);
    const Quad own = of_forces[std::ptrdiff_t(atom) * frame_.types];
    const PairGeometry<Pack> pair = geometry_of(block);
    const Vec3<Pack> change =
        pair_tangent(pair.unit * pair.length,
                     gather_vectors([&](int p) { return own - of_forces[block.other_slot[p]]; }),
                     slopes.of_virial);
    Harmonics<L, Dual<Pack>>(turning_unit(pair, change)).for_each([&](int m, Dual<Pack> value) {
      y[m] = value.value;
      y_tangent[m] = value.tangent;
    });
    return dot(pair.unit, change);
  }

  NEP_KERNEL void evaluate_functions(const AngularBlock& block, int pairs,
                                     DirectPairs* direct) const {
    constexpr int together = 4;
    const BasisTable basis = basis_of(block, expansion_.basis);
    for (int n = 0; n < n_packs_; ++n) {
      for (int first = 0; first < lanes; first += together) {
        const Pack* c[together];
        Pack value[together] = {};
        Pack slope[together] = {};
        static_for<0, together>([&](int p) { c[p] = c_ + block.type[first + p] * c_size_ + n; });
        for (std::ptrdiff_t k = 0, end = first < pairs ? expansion_.basis : 0; k < end; ++k) {
          static_for<0, together>([&](int p) {
            value[p] += c[p][k * n_packs_] * floats(basis.value + k)[first + p];
            slope[p] += c[p][k * n_packs_] * floats(basis.slope + k)[first + p];
          });
        }
        static_for<0, together>([&](int p) {
          direct[n].function[first + p] = value[p];
          direct[n].slope[first + p] = slope[p];
        });
      }
    }
  }

  // sums (+)= c * moments
  void apply_c(const Pack* moments, int type, Pack* sums, bool& first) const {
    const Pack* const c = c_ + type * c_size_;
    for (int k = 0; k < k_packs_; ++k) {
      for (int n = 0; n < n_packs_; ++n) {
        mix<harmonics>(moments + k * harmonics, c + k * lanes * n_packs_ + n, n_packs_,
                       lanes_used(expansion_.basis, k), sums + n * harmonics, write_of(first));
      }
      first = false;
    }
  }

  void add_c_gradient(const Pack* moments, const Pack* of_sums, Pack* gradient) const {
    for (int k = 0; k < k_packs_; ++k) {
      for (int n = 0; n < n_packs_; ++n) {
        project(moments + k * harmonics, of_sums + n * harmonics, harmonics,
                lanes_used(expansion_.basis, k), gradient + k * lanes * n_packs_ + n, n_packs_);
      }
    }
  }

  // The energy is the sum of table[m][j] * function j * Y_m. Returns the centre's force.
  NEP_KERNEL static Quad pull_block(const AngularBlock& block, const Pack* y,
                                    const Functions& functions, const Pack* table, Quad* forces,
                                    VirialSum& virial) {
    Pack of_y[harmonics];
    Pack along{};
    in_register_chunks<harmonics>([&](int first, auto size) {
      Pack sum[size] = {};
      for (int j = 0; j < functions.count; ++j) {
        const float* const column = floats(table + j / lanes * harmonics + first) + j % lanes;
        const Pack* volatile reload = y + first;  // or the compiler spills `sum` to hoist these
        const Pack* const y_part = reload;
        const Pack value = functions.value[j];
        Pack of_value[2] = {first == 0 ? Pack{} : functions.of_value[j], Pack{}};
        static_for<0, size>([&](int m) {
          sum[m] += column[m * lanes] * value;
          of_value[m % 2] += column[m * lanes] * y_part[m];
        });
        functions.of_value[j] = of_value[0] + of_value[1];
      }
      static_for<0, size>([&](int m) { of_y[first + m] = sum[m]; });
    });
    for (int j = 0; j < functions.count; ++j) {
      along += functions.of_value[j] * functions.slope[j];
    }
    const PairGeometry<Pack> pair = geometry_of(block);
    const Vec3<Pack> pull = pair_pull(pair, along, Harmonics<L, Pack>(pair.unit).gradient(of_y));
    virial.add(pair, pull);
    Quad own{};
    for_each_vector(pull, [&](int p, Quad vector) {
      own += vector;
      forces[block.other_slot[p]] -= vector;
    });
    return own;
  }

  Quad pull_direct(const AngularBlock& block, const Pack* of_sums, const Pack* y,
                   DirectPairs* direct, Quad* forces, VirialSum& virial) const {
    Pack value[max_packs * lanes];
    Pack slope[max_packs * lanes];
    Pack of_value[max_packs * lanes];
    for (int n = 0; n < n_packs_; ++n) {
      transpose(direct[n].function, value + n * lanes);
      transpose(direct[n].slope, slope + n * lanes);
      static_for<0, lanes>([&](int i) { of_value[n * lanes + i] = Pack{}; });
    }
    const Quad own = pull_block(block, y, {value, slope, of_value, expansion_.functions}, of_sums,
                                forces, virial);
    for (int n = 0; n < n_packs_; ++n) {
      transpose(of_value + n * lanes, direct[n].of_function);
    }
    return own;
  }

  void tangent_moments(int atom, const AngularBlock& block, int pairs, const FrameSlopes& slopes,
                       Pack* moments, Write write) const {
    Pack y[harmonics];
    Pack y_tangent[harmonics];
    BasisTable basis = basis_of(block, expansion_.basis);
    const Pack stretch = turn_harmonics(atom, block, slopes, y, y_tangent);
    for (int k = 0; k < k_packs_; ++k) {
      Pack rows[lanes];
      Pack tangent_rows[lanes];
      static_for<0, lanes>([&](int i) { basis.slope[k * lanes + i] *= stretch; });
      transpose(basis.value + k * lanes, rows);
      transpose(basis.slope + k * lanes, tangent_rows);
      mix<harmonics>(y_tangent, rows, 1, pairs, moments + k * harmonics, write);
      mix<harmonics>(y, tangent_rows, 1, pairs, moments + k * harmonics);
    }
  }

  void tangent_direct(int atom, const AngularBlock& block, int pairs, const DirectPairs* direct,
                      const Pack* of_sums, const FrameSlopes& slopes, Pack* tangents, Write write,
                      Pack* kept) const {
    const KeptBlock saved(kept);
    Pack y_tangent[harmonics];
    const Pack stretch = turn_harmonics(atom, block, slopes, saved.y, y_tangent);
    radial_basis(seed_of(block), expansion_.basis, [&](int k, Pack f, Pack df) {
      saved.basis[k] = f;
      saved.basis_tangent[k] = df * stretch;
    });
    for (int n = 0; n < n_packs_; ++n) {
      Pack function_tangent[lanes];
      Pack* const of_function = saved.loss_of_function + n * lanes;
      static_for<0, lanes>([&](int p) {
        function_tangent[p] = direct[n].slope[p] * stretch[p];
        of_function[p] = Pack{};
      });
      mix<harmonics>(y_tangent, direct[n].function, 1, pairs, tangents + n * harmonics, write);
      mix<harmonics>(saved.y, function_tangent, 1, pairs, tangents + n * harmonics);
      project(y_tangent, of_sums + n * harmonics, harmonics, pairs, of_function, 1);
    }
  }

  NEP_KERNEL void add_pair_gradients(const AngularBlock& block, int pairs, const KeptBlock& saved,
                                     const Pack* loss_of_function, const Pack* of_function,
                                     Pack* gradient) const {
    const int basis = expansion_.basis;
    const std::ptrdiff_t step = n_packs_;
    for (int p = 0; p < pairs; ++p) {
      Pack* const c = gradient + block.type[p] * c_size_;
      const float* const f = floats(saved.basis) + p;
      const float* const f_tangent = floats(saved.basis_tangent) + p;
      const Pack of_f = loss_of_function[p];
      const Pack of_f_tangent = of_function[p];
      for (std::ptrdiff_t k = 0; k < basis; ++k) {
        c[k * step] += of_f * f[k * lanes] + of_f_tangent * f_tangent[k * lanes];
      }
    }
  }

  const FrameView& frame_;
  const FrameState& state_;
  Expansion expansion_;
  int n_packs_, k_packs_;
  std::ptrdiff_t c_size_;  // packs in the c of one pair of types
  const Pack* c_;          // of the centre's type
  const float* transposed_c_;
  std::ptrdiff_t transposed_step_;
  int kept_packs_;
};

}  // namespace nep::cpu::NEP_ISA
