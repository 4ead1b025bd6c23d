// Sums each slot's pairs into its moments, or, as step 4 of docs/architecture.md, into their
// tangents. The warps of a block do not wait for each other.
#include "kernels/cuda/radial_teams.cuh"

namespace nep::cuda {
namespace {

// The largest sizes that a kernel is compiled for. They set how many registers it takes.
struct UsualSizes {
  static constexpr int l_max = usual_l_max, basis = 9, blocks_per_sm = 4;
};
struct AnySizes {
  static constexpr int l_max = max_l, basis = max_basis, blocks_per_sm = 2;
};

// The change of each pair of one atom, in the tangent pass.
class PairChanges {
 public:
  __device__ PairChanges(const Context& context, const Tile& tile, int a)
      : dL_dF_(global(context.work->dL_dF) + tile.entry.first_atom),
        own_(dL_dF_[tile.first + a].slope),
        slopes_(global(context.work->slopes)[tile.entry_number]) {}

  __device__ Vec3<float> of(const DevicePair& pair) const {
    const ForceSlope other = dL_dF_[pair.other];
    return pair_tangent(pair.d, own_ - other.slope, slopes_.dL_dW);
  }

 private:
  const ForceSlope* dL_dF_;  // of the frame
  Vec3<float> own_;
  FrameSlopes slopes_;
};

// For the moments themselves.
struct NoChanges {
  __device__ NoChanges(const Context& /*context*/, const Tile& /*tile*/, int /*a*/) {}
  __device__ static Vec3<float> of(const DevicePair& /*pair*/) { return {}; }
};

template <class Changes>
inline constexpr bool is_tangent = std::is_same_v<Changes, PairChanges>;

template <class Changes>
__device__ void sum_radial(const Context& context, const Tile& tile, const Moments& out) {
  for_each_radial_team(context, tile, [&](const RadialTeam& team, auto size) {
    constexpr int basis = decltype(size)::value;
    const Changes changes(context, tile, team.a());
    Floats<basis> sums;
    team.for_each_pair([&](const DevicePair& pair, const PairGeometry<float>& geometry,
                           const BasisSeed<float>& seed) {
      const float stretch = dot(geometry.unit, changes.of(pair));
      radial_basis(seed, size, [&](int k, float f, float df) {
        sums[k] += is_tangent<Changes> ? df * stretch : f;
      });
    });
    static_for<0, basis>([&](int k) { sums[k] = RadialTeam::sum(sums[k]); });
    if (team.leads()) {
      sums.store(tile.radial(context.layout, out, team.u(), team.a()));
    }
  });
}

// A slot's angular moments are the product of two thin matrices, f[k][pair] and Y[pair][harmonic].
// Its team has a lane for each quad of harmonics. In a round, each lane puts one pair's f and Y in
// shared memory, and then adds up the round's pairs for its own quad.
template <class Sizes, class Changes>
class AngularTeam {
 public:
  __device__ AngularTeam(const Context& context, const AngularSlot& slot, int member)
      : context_(context),
        shape_(context.model.shape),
        layout_(context.layout),
        slot_(slot),
        member_(member),
        own_row_(tile_memory() + (int(threadIdx.x) / warp_size * layout_.staged_pairs + lane()) *
                                     layout_.pair_step) {}

  __device__ void sum_pairs(const Tile& tile) {
    const Changes changes(context_, tile, slot_.a);
    const float inverse_cutoff =
        context_.cutoffs[tile.type[slot_.a] * shape_.types + slot_.type].inverse_angular;
    const int size = layout_.harmonic_quads.count;
    const DevicePair* next = tile.frame_pairs() + slot_.first_pair + member_;
    NEP_UNROLL(1)
    for (int left = slot_.pairs; any_in_warp(left > 0); left -= size, next += size) {
      const bool has_pair = member_ < left;
      const DevicePair pair = has_pair ? *next : DevicePair{{1, 0, 0}, 0};
      const PairGeometry<float> geometry = pair_geometry(pair.d);
      const BasisSeed<float> seed = basis_seed(geometry.length, inverse_cutoff);
      const Vec3<float> change = changes.of(pair);
      if (has_pair) {
        stage_harmonics(geometry.unit);
        const float stretch = dot(geometry.unit, change);
        stage_basis(seed,
                    [&](float f, float df) { return is_tangent<Changes> ? df * stretch : f; });
      }
      add_staged(smaller(left, size));
      if constexpr (is_tangent<Changes>) {  // the product rule's other term
        if (has_pair) {
          stage_harmonics(turning_unit(geometry, change));
          stage_basis(seed, [](float f, float /*df*/) { return f; });
        }
        add_staged(smaller(left, size));
      }
    }
  }

  __device__ void store(float* moments) const {
    moments += 4 * member_;
    static_for<0, Sizes::basis>([&](int k) {
      if (k < shape_.angular.basis) {
        store_quad(moments, sums_[k]);
      }
      moments += layout_.harmonic_width;
    });
  }

 private:
  template <class Body>
  __device__ void with_basis(Body body) const {
    with_size<Sizes::basis>(shape_.angular.basis, BasisSizes{}, body);
  }

  template <class Number>
  __device__ void stage_harmonics(const Vec3<Number>& unit) const {
    with_size<Sizes::l_max>(shape_.l_max, OneToEight{}, [&](auto l) {
      Floats<harmonic_count(decltype(l)::value)> row;
      Harmonics<decltype(l)::value, Number>(unit).for_each(
          [&](int m, Number y) -> void { row[m] = result_of(y); });
      row.store(own_row_);
    });
  }

  template <class Term>
  __device__ void stage_basis(const BasisSeed<float>& seed, Term term) const {
    with_basis([&](auto size) {
      Floats<decltype(size)::value> row;
      radial_basis(seed, size, [&](int k, float f, float df) { row[k] = term(f, df); });
      row.store(own_row_ + layout_.harmonic_width);
    });
  }

  __device__ void add_staged(int pairs) {
    __syncwarp();
    with_basis([&](auto size) {
      constexpr int basis = decltype(size)::value;
      const float* const first_row = own_row_ - member_ * layout_.pair_step;
      const float* y = first_row + 4 * member_;
      const float* f = first_row + layout_.harmonic_width;
      NEP_UNROLL(2)
      for (int p = 0; p < pairs; ++p, y += layout_.pair_step, f += layout_.pair_step) {
        const Quad harmonics = load_quad(y);
        const Floats<basis> terms(f);
        static_for<0, basis>([&](int k) { sums_[k].add(harmonics, terms[k]); });
      }
    });
    __syncwarp();
  }

  const Context& context_;
  const Shape& shape_;
  const Layout& layout_;
  const AngularSlot slot_;
  const int member_;
  float* const own_row_;  // Y, then f
  Quad sums_[Sizes::basis]{};
};

template <class Sizes, class Changes>
__device__ void sum_angular(const Context& context, const Tile& tile, const Moments& out) {
  const Divisor& size = context.layout.harmonic_quads;
  const int teams = size.quotient(warp_size);
  const int team = size.quotient(lane());
  // From the last warp down, as the first ones have the most radial teams.
  const int warp = tile_warps - 1 - int(threadIdx.x) / warp_size;
  NEP_UNROLL(1)
  for (int first = warp * teams; first < tile.angular_slots; first += tile_warps * teams) {
    const bool exists = team < teams && first + team < tile.angular_slots;
    AngularTeam<Sizes, Changes> sum(context,
                                    exists ? tile.angular_slot(first + team) : AngularSlot{},
                                    lane() - team * size.count);
    sum.sum_pairs(tile);
    if (exists) {
      sum.store(tile.angular(context.layout, out, first + team));
    }
  }
}

template <class Sizes, class Changes>
__global__ void __launch_bounds__(tile_threads, Sizes::blocks_per_sm)
    moments_kernel(const __grid_constant__ Context context) {
  for_each_tile(context, [&](const Tile& tile) {
    if (is_tangent<Changes> || tile.entry.to_build) {
      const Moments& out = is_tangent<Changes> ? tile.entry.scratch : tile.entry.built.moments;
      prefetch(tile.frame_pairs() + tile.first_pair, tile.pairs);
      sum_radial<Changes>(context, tile, out);
      sum_angular<Sizes, Changes>(context, tile, out);
    }
  });
}

template <class Changes>
cudaError_t start_moments(const Launch& launch, const Context& context) {
  const Shape& shape = context.model.shape;
  const bool is_usual =
      shape.l_max <= UsualSizes::l_max && shape.angular.basis <= UsualSizes::basis;
  return start_tiles(
      is_usual ? moments_kernel<UsualSizes, Changes> : moments_kernel<AnySizes, Changes>, launch,
      tile_warps * context.layout.staged_pairs * context.layout.pair_step, context);
}

}  // namespace

cudaError_t build_moments(const Launch& launch, const Context& context) {
  return start_moments<NoChanges>(launch, context);
}

cudaError_t moment_tangents(const Launch& launch, const Context& context) {
  return start_moments<PairChanges>(launch, context);
}

}  // namespace nep::cuda
