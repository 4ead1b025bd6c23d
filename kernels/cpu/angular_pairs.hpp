// The passes over a frame's angular pairs. Geometry has a pair in each lane, and moments have a
// harmonic in each lane. Nothing needs atoms to be alike, so small cells and many elements fill the
// lanes as well as large cells do.
#pragma once

#include "kernels/cpu/pair_block.hpp"
#include "kernels/cpu/products.hpp"

namespace nep::cpu::NEP_ISA {

template <int L>
class AngularPairs {
 public:
  static constexpr int harmonics = harmonic_count(L);
  static constexpr std::ptrdiff_t width = packs_of(harmonics);  // of a row of moments, in packs

  NEP_KERNEL static void build_moments(int basis, const FrameView& frame) {
    for (int b = 0; b < frame.angular_blocks; ++b) {
      const AngularBlock& block = frame.angular[b];
      const BasisTable functions(seed_of(block.seed), basis);
      Columns y;
      Pack rows[lanes * width];
      Harmonics<L, Pack>(geometry_of(block).unit).for_each([&](int m, Pack value) {
        y.of[m] = value;
      });
      to_rows<width>(y.of, rows, width);
      for (int p = 0; p < lanes; ++p) {
        Pack* const own = segment_of(frame.angular_moments, block.own_segment[p], basis);
        Pack* const other = segment_of(frame.angular_moments, block.other_segment[p], basis);
        in_chunks<width, 5>([&](int first, auto size) {
          Pack row[size];
          Pack reversed[size];
          static_for<0, size>([&](int j) {
            row[j] = rows[p * width + first + j];
            reversed[j] = row[j] * parity(first + j);
          });
          for (std::ptrdiff_t k = 0; k < basis; ++k) {
            const float f = floats(functions.value + k)[p];
            static_for<0, size>([&](int j) {
              own[k * width + first + j] += f * row[j];
              other[k * width + first + j] += f * reversed[j];
            });
          }
        });
      }
    }
  }

  // Adds the forces and virial of dU/dA.
  static void forces(int basis, const FrameView& frame, Range blocks, const FrameState& state,
                     Accumulators& out) {
    add_pulls(frame.angular, blocks, out,
              [&](const AngularBlock& block) { return pulls_of(block, basis, state.dU_dA); });
  }

  // Finds the tangents of an atom's moments, at the start of `scratch`.
  NEP_KERNEL static void tangents(int basis, const FrameView& frame, int atom,
                                  const FrameState& state, const FrameSlopes& slopes,
                                  Pack* scratch) {
    const Segment* const segments = frame.segments + frame.first_segment[atom];
    const std::ptrdiff_t count = frame.first_segment[atom + 1] - frame.first_segment[atom];
    const std::ptrdiff_t blocks = frame.first_block[atom + 1] - frame.first_block[atom];
    const std::ptrdiff_t size = basis * width;
    constexpr std::ptrdiff_t block_size = 2 * width * lanes;
    const Terms terms{scratch + count * size, scratch + count * size + blocks * block_size, blocks};
    const Quad* const dL_dF = quads(state.dL_dF);
    for (std::ptrdiff_t b = 0; b < blocks; ++b) {
      const NeighbourBlock* const block = frame.neighbours + frame.first_block[atom] + b;
      prefetch(block + 4, sizeof *block);
      turn(*block, basis, dL_dF[std::ptrdiff_t(atom) * frame.types], dL_dF, slopes,
           {terms.harmonics + b * block_size, terms.basis + b, blocks});
    }
    const std::ptrdiff_t half_step = blocks * lanes;
    for_each_tile<width>(basis, [&](const auto& empty, int k, int first) {
      const float* left = floats(terms.basis) + 2 * k * half_step;
      const Pack* right = terms.harmonics + first;
      for (std::ptrdiff_t i = 0; i < count; ++i) {
        auto tile = empty;
        for (const float* const end = left + segments[i].pairs; left != end; ++left) {
          static_for<0, 2>([&](int half) {
            tile.add(left + half * half_step, 2 * half_step, right);
            right += width;
          });
        }
        tile.store(scratch + i * size + k * width + first, width);
      }
    });
  }

  // One segment's moments, or their slopes, as [k][pack of harmonics].
  NEP_HD static Pack* segment_of(float* all, int segment, int basis) {
    return packs(all) + std::ptrdiff_t(segment) * basis * width;
  }

 private:
  // For each neighbour p, the moments' tangent gains the sum over both halves of
  // basis[k][half][p] * harmonics[p][half].
  struct Terms {
    Pack* harmonics;  // Y, and its tangent
    Pack* basis;      // the tangent of f_k, and f_k
    std::ptrdiff_t blocks;
  };

  // The harmonics of a block, as [harmonic][pair].
  struct Columns {
    Pack of[width * lanes];

    NEP_HD Columns() {
      static_for<harmonics, width * lanes>([&](int m) { of[m] = Pack{}; });
    }
  };

  struct Parities {
    alignas(Pack) float sign[width * lanes];
  };
  static constexpr Parities parities = [] {
    Parities table{};
    for (int l = 1; l <= L; ++l) {
      for (int m = first_harmonic(l); m < first_harmonic(l + 1); ++m) {
        table.sign[m] = l % 2 == 0 ? 1 : -1;
      }
    }
    return table;
  }();

  // Turns the harmonics of a pair into those seen from its other end.
  NEP_HD static Pack parity(int pack) { return packs(parities.sign)[pack]; }

  // A pair's energy is the sum of (dU/dA of both its ends) * f_k * Y_m.
  NEP_KERNEL static Vec3<Pack> pulls_of(const AngularBlock& block, int basis, float* dU_dM) {
    const BasisTable functions(seed_of(block.seed), basis);
    Pack values[lanes * width];  // the factors of Y_m, as [pair][pack of harmonics]
    Pack slopes[lanes * width];  // and their slopes along r
    for (int p = 0; p < lanes; ++p) {
      const Pack* const own = segment_of(dU_dM, block.own_segment[p], basis);
      const Pack* const other = segment_of(dU_dM, block.other_segment[p], basis);
      in_chunks<width, 4>([&](int first, auto size) {
        Pack value[size] = {};
        Pack slope[size] = {};
        for (std::ptrdiff_t k = 0; k < basis; ++k) {
          static_for<0, size>([&](int j) {
            const std::ptrdiff_t i = k * width + first + j;
            const Pack both = own[i] + other[i] * parity(first + j);
            value[j] += both * floats(functions.value + k)[p];
            slope[j] += both * floats(functions.slope + k)[p];
          });
        }
        static_for<0, size>([&](int j) {
          values[p * width + first + j] = value[j];
          slopes[p * width + first + j] = slope[j];
        });
      });
    }
    const PairGeometry<Pack> pair = geometry_of(block);
    const Harmonics<L, Pack> y(pair.unit);
    Pack dU_dY[width * lanes];
    Pack along[4] = {};
    from_rows<width>(slopes, dU_dY);
    y.for_each([&](int m, Pack value) { along[m % 4] += dU_dY[m] * value; });
    from_rows<width>(values, dU_dY);
    return pair_pull(pair, (along[0] + along[1]) + (along[2] + along[3]), y.gradient(dU_dY));
  }

  // Fills the terms of one block of neighbours. `own` is the centre's dL/dF.
  NEP_KERNEL static void turn(const NeighbourBlock& block, int basis, Quad own, const Quad* dL_dF,
                              const FrameSlopes& slopes, const Terms terms) {
    const PairGeometry<Pack> pair = geometry_of(block);
    const Vec3<Pack> change = pair_tangent(
        pair.unit * pair.length,
        gather_vectors([&](int p) { return own - dL_dF[block.other_slot[p]]; }), slopes.dL_dW);
    const Pack stretch = dot(pair.unit, change);
    radial_basis(seed_of(block.seed), basis, [&](int k, Pack f, Pack df) {
      terms.basis[2 * k * terms.blocks] = df * stretch;
      terms.basis[(2 * k + 1) * terms.blocks] = f;
    });
    Columns y;
    Columns y_tangent;
    Harmonics<L, Dual<Pack>>(turning_unit(pair, change)).for_each([&](int m, Dual<Pack> value) {
      y.of[m] = value.value;
      y_tangent.of[m] = value.tangent;
    });
    to_rows<width>(y.of, terms.harmonics, 2 * width);
    to_rows<width>(y_tangent.of, terms.harmonics + width, 2 * width);
  }
};

}  // namespace nep::cpu::NEP_ISA
