// Sums each slot's pairs into its moments, or, as step 4 of docs/architecture.md, into their
// tangents. The warps of a block do not wait for each other.
#include "kernels/cuda/radial_teams.cuh"

namespace nep::cuda {
namespace {

// The changes of a frame's pairs, in the tangent pass.
class PairChanges {
 public:
  NEP_DEVICE PairChanges(const Context& context, const Tile& tile)
      : dL_dF_(global(context.work->dL_dF) + tile.entry.first_atom),
        slopes_(global(context.work->slopes)[tile.entry_number]) {}

  // Returns a function from a pair of this atom to its change.
  NEP_DEVICE auto around(int atom) const {
    return [this, own = dL_dF_[atom].slope](const DevicePair& pair) {
      const ForceSlope other = dL_dF_[unsigned(pair.other)];
      return pair_tangent(pair.d, own - other.slope, slopes_.dL_dW);
    };
  }

 private:
  const ForceSlope* dL_dF_;
  FrameSlopes slopes_;
};

// For the moments themselves.
struct NoChanges {
  NEP_DEVICE NoChanges(const Context& /*context*/, const Tile& /*tile*/) {}
  static NEP_DEVICE auto around(int /*atom*/) {
    return [](const DevicePair& /*pair*/) { return Vec3<float>{}; };
  }
};

template <class Changes>
inline constexpr bool is_tangent = std::is_same_v<Changes, PairChanges>;

template <class Sizes, class Changes>
NEP_DEVICE void sum_radial(const Context& context, const Tile& tile, const Changes& changes,
                           const Moments& out) {
  for_each_radial_team<Sizes>(context, tile, [&](const RadialTeam& team, auto size) {
    constexpr int basis = decltype(size)::value;
    const auto change_of = changes.around(tile.first + team.a());
    Floats<basis> sums;
    team.for_each_pair([&](const DevicePair& pair, const PairGeometry<float>& geometry,
                           const BasisSeed<float>& seed) {
      const float stretch = dot(geometry.unit, change_of(pair));
      radial_basis(seed, size, [&](int k, float f, float df) {
        sums[k] += is_tangent<Changes> ? df * stretch : f;
      });
    });
    unrolled_for<basis>([&](int k) { sums[k] = RadialTeam::sum(sums[k]); });
    if (team.leads()) {
      sums.store(tile.radial(context.layout, out, team.u(), team.a()));
    }
  });
}

// A slot's angular moments are the product of two thin matrices, f[k][pair] and Y[pair][harmonic].
// Its team has a lane for each quad of harmonics. In a round, each lane puts one pair's Y and f in
// shared memory, and then adds up the round's pairs for its own quad.
//
// For the tangents, a pair has a second Y and f: the product rule's terms are Y with f's tangent,
// and Y's tangent with f.
template <class Sizes, class Changes>
class AngularTeam {
 public:
  // `number` counts through the block.
  NEP_DEVICE AngularTeam(const Context& context, int number, int member)
      : context_(context),
        shape_(context.model.shape),
        layout_(context.layout),
        member_(member),
        rows_(tile_memory() + number * layout_.round_pairs * row_step(layout_.unrolled_basis)) {}

  NEP_DEVICE void sum_pairs(const Tile& tile, const AngularSlot& slot, const Changes& changes) {
    const auto change_of = changes.around(tile.first + slot.a);
    const float inverse_cutoff =
        context_.cutoffs[tile.type[slot.a] * shape_.types + slot.type].inverse_angular;
    const int round = layout_.round_pairs;
    const DevicePair* place = tile.frame_pairs() + slot.first_pair + member_;
    const auto load = [&](int left) {
      return member_ < smaller(left, round) ? *place : DevicePair{{1, 0, 0}, 0};
    };
    DevicePair pair = load(slot.pairs);
    NEP_UNROLL(1)
    for (int left = slot.pairs; any_in_warp(left > 0); left -= round) {
      const int pairs = smaller(left, round);
      const Vec3<float> change = change_of(pair);
      const PairGeometry<float> geometry = pair_geometry(pair.d);
      place += round;
      pair = load(left - round);
      if (member_ < pairs) {
        stage_harmonics(geometry, change);
      }
      with_size(shape_.angular.basis, typename Sizes::Bases{}, [&](auto basis) {
        if (member_ < pairs) {
          stage_basis(basis, basis_seed(geometry.length, inverse_cutoff),
                      dot(geometry.unit, change));
        }
        __syncwarp();
        add_staged(basis, pairs);
        __syncwarp();
      });
    }
  }

  NEP_DEVICE void store(float* moments) const {
    for_up_to<Sizes::basis>(shape_.angular.basis, [&](int k) {
      store_quad(moments + 4 * member_ + k * layout_.harmonics.width, sums_[k]);
    });
  }

 private:
  static constexpr int terms = is_tangent<Changes> ? 2 : 1;

  // A pair's row has each term's Y, and then each term's f.
  NEP_DEVICE int row_step(int basis) const {
    return staged_pair_floats(layout_.harmonics.width, basis, is_tangent<Changes>);
  }
  NEP_DEVICE int place_of_f(int basis, int term) const {
    return terms * layout_.harmonics.width + term * whole_quads(basis);
  }

  NEP_DEVICE void stage_harmonics(const PairGeometry<float>& pair,
                                  const Vec3<float>& change) const {
    float* const row = rows_ + member_ * row_step(layout_.unrolled_basis);
    with_size(shape_.l_max, typename Sizes::Degrees{}, [&](auto l) {
      constexpr int harmonics = harmonic_count(decltype(l)::value);
      Floats<harmonics> y[2];
      Harmonics<decltype(l)::value, Dual<float>>(turning_unit(pair, change))
          .for_each([&](int m, Dual<float> dual) -> void {
            y[0][m] = dual.value;
            y[1][m] = dual.tangent;
          });
      unrolled_for<terms>([&](int term) { y[term].store(row + term * whole_quads(harmonics)); });
    });
  }

  template <int Basis>
  NEP_DEVICE void stage_basis(Constant<Basis> basis, const BasisSeed<float>& seed,
                              float stretch) const {
    Floats<Basis> f[2];
    radial_basis(seed, basis, [&](int k, float value, float slope) {
      f[0][k] = is_tangent<Changes> ? slope * stretch : value;
      f[1][k] = value;
    });
    float* const row = rows_ + member_ * row_step(Basis);
    unrolled_for<terms>([&](int term) { f[term].store(row + place_of_f(Basis, term)); });
  }

  template <int Basis>
  NEP_DEVICE void add_staged(Constant<Basis> /*basis*/, int pairs) {
    const float* row = rows_;
    const float* own_quad = rows_ + 4 * member_;
    const auto add_pair = [&](int p) {
      unrolled_for<terms>([&](int term) {
        const Quad y = load_quad(own_quad + p * row_step(Basis) + term * layout_.harmonics.width);
        const Floats<Basis> f(row + p * row_step(Basis) + place_of_f(Basis, term));
        unrolled_for<Basis>([&](int k) { sums_[k].add(y, f[k]); });
      });
    };
    if constexpr (Sizes::basis < max_basis) {
      if (pairs > 0) {
        for_up_to<HarmonicRows(Sizes::l_max).quads.count>(pairs, add_pair);
      }
    } else {
      NEP_UNROLL(1)
      for (; pairs > 0; --pairs, row += row_step(Basis), own_quad += row_step(Basis)) {
        add_pair(0);
      }
    }
  }

  const Context& context_;
  const Shape& shape_;
  const Layout& layout_;
  const int member_;
  float* const rows_;
  Quad sums_[Sizes::basis]{};
};

template <class Sizes, class Changes>
NEP_DEVICE void sum_angular(const Context& context, const Tile& tile, const Changes& changes,
                            const Moments& out) {
  const Divisor& size = context.layout.harmonics.quads;
  const int teams = size.quotient(warp_size);
  const int team = size.quotient(lane());
  // From the last warp down, as the first ones have the most radial teams.
  const int warp = tile_warps - 1 - int(threadIdx.x / warp_size);
  NEP_UNROLL(1)
  for (int first = warp * teams; first < tile.angular_slots; first += tile_warps * teams) {
    const bool exists = team < teams && first + team < tile.angular_slots;
    AngularTeam<Sizes, Changes> sum(context, warp * teams + team, lane() - team * size.count);
    sum.sum_pairs(tile, exists ? tile.angular_slot(first + team) : AngularSlot{}, changes);
    if (exists) {
      sum.store(tile.angular(context.layout, out, first + team));
    }
  }
}

template <class Sizes, class Changes>
__global__ void __launch_bounds__(tile_threads, by_sizes<Sizes>(5, 3, 2))
    moments_kernel(const __grid_constant__ Context given) {
  const Context& context = Sizes::apply(given);
  constexpr Describe how = is_tangent<Changes> ? Describe::as_stored : Describe::anew;
  for (BlockTiles<how> tiles; const Tile* const tile = tiles.next(context);) {
    if (!is_tangent<Changes> && !tile->entry.to_build) {
      continue;
    }
    const Moments& out = is_tangent<Changes> ? tile->entry.scratch : tile->entry.built.moments;
    prefetch(tile->frame_pairs() + tile->first_pair, tile->pairs);
    const Changes changes(context, *tile);
    sum_radial<Sizes>(context, *tile, changes, out);
    sum_angular<Sizes>(context, *tile, changes, out);
  }
}

template <class Changes>
cudaError_t start_moments(const Launch& launch, const Context& context) {
  const Layout& layout = context.layout;
  const int pairs = tile_warps * (warp_size / layout.harmonics.quads.count) * layout.round_pairs;
  const int floats = pairs * staged_pair_floats(layout.harmonics.width, layout.unrolled_basis,
                                                is_tangent<Changes>);
  return with_known_sizes(context.model.shape, [&](auto sizes) {
    return start_tiles(moments_kernel<decltype(sizes), Changes>, launch, floats, context);
  });
}

}  // namespace

cudaError_t build_moments(const Launch& launch, const Context& context) {
  return start_moments<NoChanges>(launch, context);
}

cudaError_t moment_tangents(const Launch& launch, const Context& context) {
  return start_moments<PairChanges>(launch, context);
}

}  // namespace nep::cuda
