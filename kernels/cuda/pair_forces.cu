// Step 2 of docs/architecture.md: from the derivatives by the moments to the pairs' pulls, summed
// into forces and the virial.
#include <climits>

#include "kernels/cuda/descriptors.cuh"
#include "kernels/cuda/radial_teams.cuh"

namespace nep::cuda {
namespace {

// The pull of one pair's angular terms, from dU/dA[k][harmonic].
template <int L, class Count>
NEP_DEVICE Vec3<float> angular_pull(const Vec3<float>& d, float inverse_cutoff, Count basis,
                                    const float* dU_dA) {
  constexpr int harmonics = harmonic_count(L);
  const PairGeometry<float> pair = pair_geometry(d);
  float dU_dY[harmonics] = {};
  float its_slope[harmonics] = {};  // along r
  radial_basis(basis_seed(pair.length, inverse_cutoff), basis, [&](int k, float f, float df) {
    const Floats<harmonics> row(dU_dA + k * whole_quads(harmonics));
    unrolled_for<harmonics>([&](int m) {
      // Where the loop is unrolled, its first turn needs no zeros.
      const bool starts = !std::is_integral_v<Count> && k == 0;
      dU_dY[m] = starts ? row[m] * f : dU_dY[m] + row[m] * f;
      its_slope[m] = starts ? row[m] * df : its_slope[m] + row[m] * df;
    });
  });
  const Harmonics<L, float> y(pair.unit);
  float along = 0;
  y.for_each([&](int m, float value) -> void { along += its_slope[m] * value; });
  return pair_pull(pair, along, y.gradient(dU_dY));
}

// The start of the kernel's shared memory. dU/dA follows it, as [staged slot][k][harmonic].
struct StagedSlots {
  AngularSlot slot[max_staged_slots];
  int pairs_before[max_staged_slots];  // again, for the search; huge past the last slot
};
constexpr int staged_slot_floats = sizeof(StagedSlots) / sizeof(float);

template <class Sizes>
class PairForces {
 public:
  NEP_DEVICE PairForces(const Context& context, const Tile& tile)
      : context_(context),
        shape_(context.model.shape),
        layout_(context.layout),
        tile_(tile),
        fixed_forces_(global(context.work->fixed_forces) + 4 * std::size_t(tile.entry.first_atom)) {
  }

  NEP_DEVICE void run() {
    prefetch(tile_.frame_pairs() + tile_.first_pair, tile_.pairs);
    prefetch_c(context_, tile_);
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
  static constexpr int merge_levels = 3, merged = 1 << merge_levels;

  static NEP_DEVICE StagedSlots& staged() { return *reinterpret_cast<StagedSlots*>(tile_memory()); }
  NEP_DEVICE float* dU_dA(int number) const {
    return tile_memory() + staged_slot_floats + number * layout_.slot_step;
  }

  // A pair's radial pull lies along it, from either end. So an atom collects both ends' pulls on
  // itself, and nothing is sent to its neighbours.
  NEP_DEVICE void add_radial_pulls() {
    for_each_radial_team<Sizes>(context_, tile_, [&](const RadialTeam& team, auto size) {
      constexpr int basis = decltype(size)::value;
      const Moments& dU_dM = tile_.entry.scratch;
      const Floats<basis> own(tile_.radial(layout_, dU_dM, team.u(), team.a()));
      const float* const neighbour_slopes =
          tile_.radial(layout_, dU_dM, tile_.local_type[team.a()], -tile_.first);  // of atom 0
      Vec3<float> force{};
      team.for_each_pair([&](const DevicePair& pair, const PairGeometry<float>& geometry,
                             const BasisSeed<float>& seed) {
        const Floats<basis> other(neighbour_slopes + unsigned(pair.other) * whole_quads(basis));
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
    unrolled_for<virial_size>([&](int i) { virial_[i] *= 0.5F; });  // both ends counted both pulls
  }

  NEP_DEVICE void stage_slots(int first, int slots) const {
    each_from_end(max_staged_slots, [&](int i) {
      const AngularSlot slot = tile_.angular_slot(first + smaller(i, slots - 1));
      staged().slot[i] = slot;
      staged().pairs_before[i] = i < slots ? slot.pairs_before : INT_MAX;
    });
    each(slots, layout_.harmonics.quads,
         [&](int i, int q) { find_dU_dA(tile_.angular_slot(first + i), 4 * q, dU_dA(i) + 4 * q); });
  }

  // dU/dA[k] is the sum over n of c[k][n] * dU/ds[n]. This is for the quad of harmonics from m on.
  NEP_DEVICE void find_dU_dA(const AngularSlot& slot, int m, float* out) const {
    const int width = layout_.harmonics.width;
    const int basis = shape_.angular.basis;
    const float* const first_c = context_.angular_c(tile_.type[slot.a], slot.type);
    const float* const dU_ds = tile_.row(layout_, slot.a) + (layout_.row.dU_ds + m);
    for_each_function_pack<Sizes>(context_, [&](int first_n, auto size) {
      constexpr int functions = decltype(size)::value;
      Quad slopes[functions];
      unrolled_for<functions>([&](int n) {
        slopes[n] = load_quad(dU_ds + (first_n + n) * layout_.harmonics.shared_step);
      });
      const float* c = first_c + first_n;
      float* row = out;
      in_fours(basis, [&](auto rows) {
        unrolled_for<rows>([&](int k) {
          const Floats<functions> weights(c + k * layout_.angular_c.width);
          Quad sum{};
          if (layout_.angular_c.width > lanes && first_n > 0) {
            sum = load_quad(row + k * width);
          }
          unrolled_for<functions>([&](int n) { sum.add(slopes[n], weights[n]); });
          store_quad(row + k * width, sum);
        });
        c += rows * layout_.angular_c.width;
        row += rows * width;
      });
    });
    NEP_UNROLL(1)
    for (int k = basis; k < layout_.unrolled_basis; ++k) {
      store_quad(out + k * width, {});
    }
  }

  // The staged slot that holds a pair, by the pair's number among the tile's angular ones.
  static NEP_DEVICE int find_slot(int number) {
    const int* low = staged().pairs_before;
    NEP_UNROLL(8)
    for (int step = max_staged_slots / 2; step > 0; step /= 2) {
      low += low[step] <= number ? step : 0;
    }
    return int(low - staged().pairs_before);
  }

  NEP_DEVICE Vec3<float> pull_of(const Vec3<float>& d, const AngularSlot& slot, int number) const {
    const float inverse_cutoff =
        context_.cutoffs[tile_.type[slot.a] * shape_.types + slot.type].inverse_angular;
    Vec3<float> pull;
    with_size(shape_.l_max, typename Sizes::Degrees{}, [&](auto degree) {
      constexpr int l = decltype(degree)::value;
      const auto find = [&](auto basis) {
        pull = angular_pull<l>(d, inverse_cutoff, basis, dU_dA(number));
      };
      // With more harmonics, the loop over the basis costs little beside its body.
      if constexpr (Sizes::is_usual || l <= 2) {
        with_size(shape_.angular.basis, typename Sizes::Bases{}, find);
      } else {
        find(shape_.angular.basis);
      }
    });
    return pull;
  }

  // A thread takes a pair. Up to `merged` neighbouring ones add to their own atom together.
  NEP_DEVICE void add_angular_pulls(int slots) {
    const int first = staged().pairs_before[0];
    const int count = staged().pairs_before[slots - 1] + staged().slot[slots - 1].pairs - first;
    each(whole_warps(count), [&](int i) {
      const int number = find_slot(first + i);
      const AngularSlot slot = staged().slot[number];
      const int p = first + i - slot.pairs_before;
      Vec3<float> pull{};
      if (i < count) {
        const DevicePair pair = tile_.frame_pairs()[slot.first_pair + p];
        pull = pull_of(pair.d, slot, number);
        add_force(pair.other, pull * -1.F);
        add_virial(pair.d, pull, virial_);
      }
      pull = sum_with_next(pull, smaller(slot.pairs - p, merged - i % merged));
      if (i < count && (p == 0 || i % merged == 0)) {
        add_force(tile_.first + slot.a, pull);
      }
    });
  }

  // The sum over `count` lanes, from this one up. Each of those must end at the same lane.
  static NEP_DEVICE Vec3<float> sum_with_next(Vec3<float> sum, int count) {
    unrolled_for<merge_levels>([&](int level) {
      const int source = lane() + (1 << level);
      const Vec3<float> next{from_lane(sum.x, source), from_lane(sum.y, source),
                             from_lane(sum.z, source)};
      sum = sum + next * (1 << level < count ? 1.F : 0.F);
    });
    return sum;
  }

  NEP_DEVICE void add_force(int atom, const Vec3<float>& force) {
    unsigned long long* const sum = fixed_forces_ + 4 * unsigned(atom);
    const Vec3<float> scaled = force * force_scale;
    in_range_ &= fabsf(scaled.x) + fabsf(scaled.y) + fabsf(scaled.z) < fixed_limit;
    add_fixed(sum, scaled.x);
    add_fixed(sum + 1, scaled.y);
    add_fixed(sum + 2, scaled.z);
  }

  // The warp's halves first trade three components each, which halves the shuffles.
  NEP_DEVICE void store_totals() const {
    constexpr int half = warp_size / 2;
    const bool is_upper = lane() >= half;
    float sums[3];
    unrolled_for<3>([&](int i) {
      const float kept = is_upper ? virial_[i + 3] : virial_[i];
      const float traded = is_upper ? virial_[i] : virial_[i + 3];
      sums[i] = warp_sum<half>(kept + __shfl_xor_sync(all_lanes, traded, half));
    });
    const float energy = any_in_warp(!in_range_) ? NAN : 0;
    if (lane() % half == 0) {
      PairTotals& totals =
          global(context_.work->pair_totals)[tile_.number * tile_warps + threadIdx.x / warp_size];
      float* const out = totals.virial + (is_upper ? 3 : 0);
      unrolled_for<3>([&](int i) { out[i] = sums[i]; });
      if (!is_upper) {
        totals.energy = energy;
      }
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

template <class Sizes>
__global__ void __launch_bounds__(tile_threads, by_sizes<Sizes>(4, 4, 2))
    pair_forces_kernel(const __grid_constant__ Context given) {
  const Context& context = Sizes::apply(given);
  for (BlockTiles<Describe::as_stored> tiles; const Tile* const tile = tiles.next(context);) {
    PairForces<Sizes>(context, *tile).run();
  }
}

}  // namespace

cudaError_t pair_forces(const Launch& launch, const Context& context) {
  const Layout& layout = context.layout;
  return with_known_sizes(context.model.shape, [&](auto sizes) {
    return start_tiles(pair_forces_kernel<decltype(sizes)>, launch,
                       staged_slot_floats + layout.staged_slots * layout.slot_step, context);
  });
}

}  // namespace nep::cuda
