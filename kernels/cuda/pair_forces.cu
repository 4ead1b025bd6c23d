// Step 2 of docs/architecture.md: from the derivatives by the moments to the pairs' pulls, summed
// into forces and the virial.
#include "kernels/cuda/radial_teams.cuh"

namespace nep::cuda {
namespace {

// The pull of one pair's angular terms, from dU/dA[k][harmonic].
template <int L>
__device__ Vec3<float> angular_pull(const Vec3<float>& d, float inverse_cutoff, int basis,
                                    const float* dU_dA) {
  constexpr int harmonics = harmonic_count(L);
  const PairGeometry<float> pair = pair_geometry(d);
  float dU_dY[harmonics] = {};
  float its_slope[harmonics] = {};  // along r
  radial_basis(basis_seed(pair.length, inverse_cutoff), basis, [&](int k, float f, float df) {
    const Floats<harmonics> row(dU_dA + k * whole_quads(harmonics));
    static_for<0, harmonics>([&](int m) {
      dU_dY[m] += row[m] * f;
      its_slope[m] += row[m] * df;
    });
  });
  const Harmonics<L, float> y(pair.unit);
  float along = 0;
  y.for_each([&](int m, float value) -> void { along += its_slope[m] * value; });
  return pair_pull(pair, along, y.gradient(dU_dY));
}

template <int MostL>
class PairForces {
 public:
  __device__ PairForces(const Context& context, const Tile& tile)
      : context_(context),
        shape_(context.model.shape),
        layout_(context.layout),
        tile_(tile),
        fixed_forces_(global(context.work->fixed_forces) + 4 * std::size_t(tile.entry.first_atom)) {
  }

  __device__ void run() {
    prefetch(tile_.frame_pairs() + tile_.first_pair, tile_.pairs);
    add_radial_pulls();
    NEP_UNROLL(1)
    for (int first = 0; first < tile_.angular_slots; first += layout_.staged_slots) {
      const int slots = smaller(tile_.angular_slots - first, layout_.staged_slots);
      if (first > 0) {
        __syncthreads();
      }
      stage_slots(first, slots);
      __syncthreads();
      add_angular_pulls(slots);
    }
    store_totals();
  }

 private:
  __device__ static AngularSlot* staged_slots() {
    return reinterpret_cast<AngularSlot*>(tile_memory());
  }
  __device__ float* dU_dA(int staged) const {
    return tile_memory() + 4 * layout_.staged_slots + staged * layout_.slot_step;
  }

  // A pair's radial pull lies along it, from either end. So an atom collects both ends' pulls on
  // itself, and nothing is sent to its neighbours.
  __device__ void add_radial_pulls() {
    for_each_radial_team(context_, tile_, [&](const RadialTeam& team, auto size) {
      constexpr int basis = decltype(size)::value;
      const Moments& dU_dM = tile_.entry.scratch;
      const Floats<basis> own(tile_.radial(layout_, dU_dM, team.u(), team.a()));
      const float* const of_neighbours =
          tile_.radial(layout_, dU_dM, tile_.local_type[team.a()], -tile_.first);  // of atom 0
      Vec3<float> force{};
      team.for_each_pair([&](const DevicePair& pair, const PairGeometry<float>& geometry,
                             const BasisSeed<float>& seed) {
        const Floats<basis> other(of_neighbours + pair.other * whole_quads(basis));
        float along = 0;
        radial_basis(seed, size,
                     [&](int k, float /*f*/, float df) { along += (own[k] + other[k]) * df; });
        const Vec3<float> pull = geometry.unit * along;
        force = force + pull;
        add_virial(pair.d, pull, virial_);
      });
      force = {RadialTeam::sum(force.x), RadialTeam::sum(force.y), RadialTeam::sum(force.z)};
      if (team.leads()) {
        add_force(tile_.first + team.a(), force);
      }
    });
    static_for<0, virial_size>([&](int i) { virial_[i] *= 0.5F; });  // both ends counted both pulls
  }

  // dU/dA[k] is the sum over n of c[k][n] * dU/ds[n].
  __device__ void stage_slots(int first, int slots) const {
    each(slots, layout_.harmonic_quads, [&](int staged, int q) {
      const AngularSlot slot = tile_.angular_slot(first + staged);
      if (q == 0) {
        staged_slots()[staged] = slot;
      }
      const float* const first_c =
          context_.model.parameters + shape_.angular_c(tile_.type[slot.a], slot.type);
      const float* dU_ds = tile_.row(layout_, slot.a) + layout_.row.dU_ds + 4 * q;
      for_each_pack(shape_.angular.functions, [&](int first_n, auto size) {
        constexpr int functions = decltype(size)::value;
        Quad slopes[functions];
        static_for<0, functions>([&](int n) {
          slopes[n] = load_quad(dU_ds);
          dU_ds += layout_.harmonic_width;
        });
        const float* c = first_c + first_n;
        float* out = dU_dA(staged) + 4 * q;
        NEP_UNROLL(2)
        for (int k = 0; k < shape_.angular.basis; ++k) {
          const Floats<functions> weights(c);
          Quad sum = first_n == 0 ? Quad{} : load_quad(out);
          static_for<0, functions>([&](int n) { sum.add(slopes[n], weights[n]); });
          store_quad(out, sum);
          c += shape_.angular.width();
          out += layout_.harmonic_width;
        }
      });
    });
  }

  // The staged slot that holds a pair, by the pair's number among the tile's angular ones.
  __device__ static int find_slot(int slots, int number) {
    int low = 0;
    NEP_UNROLL(1)
    for (int span = slots; span > 1;) {
      const int half = span / 2;
      low += staged_slots()[low + half].pairs_before <= number ? half : 0;
      span -= half;
    }
    return low;
  }

  // A thread takes a pair.
  __device__ void add_angular_pulls(int slots) {
    const int first = staged_slots()[0].pairs_before;
    const int count =
        staged_slots()[slots - 1].pairs_before + staged_slots()[slots - 1].pairs - first;
    each((count + warp_size - 1) / warp_size * warp_size, [&](int i) {
      const int staged = find_slot(slots, first + i);
      const AngularSlot slot = staged_slots()[staged];
      const int p = first + i - slot.pairs_before;
      Vec3<float> pull{};
      if (i < count) {
        const DevicePair pair = tile_.frame_pairs()[slot.first_pair + p];
        const float inverse_cutoff =
            context_.cutoffs[tile_.type[slot.a] * shape_.types + slot.type].inverse_angular;
        with_size<MostL>(shape_.l_max, OneToEight{}, [&](auto l) {
          pull = angular_pull<decltype(l)::value>(pair.d, inverse_cutoff, shape_.angular.basis,
                                                  dU_dA(staged));
        });
        add_force(pair.other, pull * -1.F);
        add_virial(pair.d, pull, virial_);
      }
      pull = sum_with_next(pull, smaller(slot.pairs - p, warp_size - lane()));
      if (i < count && (p == 0 || lane() == 0)) {
        add_force(tile_.first + slot.a, pull);
      }
    });
  }

  // The sum over `count` lanes, from this one up. Each of those must end at the same lane.
  __device__ static Vec3<float> sum_with_next(Vec3<float> sum, int count) {
    static_for<0, 5>([&](int level) {
      const int step = 1 << level;
      const Vec3<float> next{from_lane(sum.x, lane() + step), from_lane(sum.y, lane() + step),
                             from_lane(sum.z, lane() + step)};
      if (step < count) {
        sum = sum + next;
      }
    });
    return sum;
  }

  __device__ void add_force(int atom, const Vec3<float>& force) {
    unsigned long long* const sum = fixed_forces_ + 4 * atom;
    in_range_ &= add_fixed(sum, force.x * force_scale);
    in_range_ &= add_fixed(sum + 1, force.y * force_scale);
    in_range_ &= add_fixed(sum + 2, force.z * force_scale);
  }

  __device__ void store_totals() const {
    PairTotals totals{};
    static_for<0, virial_size>([&](int i) { totals.virial[i] = warp_sum(virial_[i]); });
    totals.energy = any_in_warp(!in_range_) ? NAN : 0;
    if (lane() == 0) {
      global(context_.work->pair_totals)[tile_.number * tile_warps + threadIdx.x / warp_size] =
          totals;
    }
  }

  const Context& context_;
  const Shape& shape_;
  const Layout& layout_;
  const Tile& tile_;
  unsigned long long* const fixed_forces_;  // of the frame
  // This thread's part.
  float virial_[virial_size] = {};
  bool in_range_ = true;
};

template <int MostL>
__global__ void __launch_bounds__(tile_threads, MostL == usual_l_max ? 4 : 2)
    pair_forces_kernel(const __grid_constant__ Context context) {
  for_each_tile(context, [&](const Tile& tile) { PairForces<MostL>(context, tile).run(); });
}

}  // namespace

cudaError_t pair_forces(const Launch& launch, const Context& context) {
  const Layout& layout = context.layout;
  const bool is_usual = context.model.shape.l_max <= usual_l_max;
  return start_tiles(is_usual ? pair_forces_kernel<usual_l_max> : pair_forces_kernel<max_l>, launch,
                     layout.staged_slots * (4 + layout.slot_step), context);
}

}  // namespace nep::cuda
