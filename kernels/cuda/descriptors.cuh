// From moments to descriptors and back. The forward pass runs these on values, and the backward
// pass on their tangents.
#pragma once

#include "kernels/cuda/tile.cuh"

namespace nep::cuda {

// sums[n] += the sum over k of c[k][n] * moments[k], for one pack of n and one quad of harmonics.
// The k go in threes, whose loads are under way together. More would not fit the registers.
template <int Functions>
NEP_DEVICE void add_through_c(const Context& context, const float* c, const float* moments,
                              Quad (&sums)[Functions]) {
  const Layout& layout = context.layout;
  const int basis = context.model.shape.angular.basis;
  const auto add_rows = [&](auto count) {
    unrolled_for<count>([&](int k) {
      const Quad moment = load_quad(moments + k * layout.harmonics.width);
      const Floats<Functions> weights(c + k * layout.angular_c.width);
      unrolled_for<Functions>([&](int n) { sums[n].add(moment, weights[n]); });
    });
    moments += count * layout.harmonics.width;
    c += count * layout.angular_c.width;
  };
  NEP_UNROLL(1)
  for (int left = basis; left >= 3; left -= 3) {
    add_rows(Constant<3>{});
  }
  if (basis % 3 > 0) {
    with_size(basis % 3, Choices<1, 2>{}, add_rows);
  }
}

// Calls emit(a, first n, first harmonic, a quad for each n of a pack) for s = c A.
template <class Sizes, class Emit>
NEP_DEVICE void angular_sums(const Context& context, const Tile& tile, const Moments& moments,
                             Emit emit) {
  const Layout& layout = context.layout;
  each(tile.atoms.count, layout.harmonics.quads, [&](int a, int q) {
    const float* const first_moments = tile.angular(layout, moments, 0) + 4 * q;
    const int t = tile.type[a];
    for_each_function_pack<Sizes>(context, [&](int first, auto count) {
      Quad sums[count]{};
      int next_slot = tile.slot(0, a).angular_slot;
      NEP_UNROLL(1)
      for (int u = 0; u < tile.frame_types; ++u) {
        const int slot = next_slot;
        if (u + 1 < tile.frame_types) {
          next_slot = tile.slot(u + 1, a).angular_slot;
        }
        if (slot >= 0) {
          add_through_c(context, context.angular_c(t, tile.type_of_local[u]) + first,
                        first_moments + slot * layout.angular_size, sums);
        }
      }
      emit(a, first, 4 * q, sums);
    });
  });
}

// Starts to bring the matrices c that a tile needs into the L1 cache. With many types, each tile
// needs others.
NEP_DEVICE void prefetch_c(const Context& context, const Tile& tile) {
  constexpr int sector_floats = sector_bytes / sizeof(float);
  const Layout& layout = context.layout;
  each_from_end(tile.frame_types, tile.atoms, [&](int u, int a) {
    if (tile.run_end[a] == a + 1) {
      const float* const c = context.angular_c(tile.type[a], tile.type_of_local[u]);
      for (int i = 0; i < layout.angular_c.size; i += sector_floats) {
        prefetch_sector<Cache::l1>(c + i);
      }
    }
  });
}

// Calls emit(a, first n, quad) for q = c R. The padding gives 0.
template <class Sizes, class Emit>
NEP_DEVICE void radial_descriptors(const Context& context, const Tile& tile, const Moments& moments,
                                   Emit emit) {
  const Layout& layout = context.layout;
  each_from_end(layout.radial_quads.count, tile.atoms, [&](int q, int a) {
    Quad sum{};
    NEP_UNROLL(1)
    for (int u = 0; u < tile.frame_types; ++u) {
      const float* const c = context.radial_c(tile.type[a], tile.type_of_local[u]) + 4 * q;
      const float* const radial = tile.radial(layout, moments, u, a);
      // The moments past the basis are loaded but not used.
      with_size(layout.radial_basis.count, typename Sizes::Bases{}, [&](auto size) {
        const Floats<decltype(size)::value> loaded(radial);
        unrolled_for<size>([&](int k) {
          if (k < layout.radial_basis.count) {
            sum.add(load_quad(c + k * layout.radial_c.width), loaded[k]);
          }
        });
      });
    }
    emit(a, 4 * q, sum);
  });
}

// The harmonics of a few degrees, which start and end at whole quads. Taking one band at a time
// keeps the invariants within the registers at any l_max.
template <int FirstDegree, int LastDegree>
struct Band {
  static constexpr int first_degree = FirstDegree;
  static constexpr int last_degree = LastDegree;
  static constexpr int first_quad = first_harmonic(FirstDegree) / 4;
  static constexpr int end_quad = harmonic_count(LastDegree) / 4;

  float at[harmonic_count(LastDegree)]{};  // by harmonic; those past l_max stay 0

  NEP_DEVICE void load(const Layout& layout, const float* row) {
    static_for<first_quad, end_quad>([&](int q) {
      if (q < layout.harmonics.quads.count) {
        const Quad quad = load_quad(row + 4 * q);
        unrolled_for<4>([&](int i) { at[4 * q + i] = quad.at[i]; });
      }
    });
  }
  NEP_DEVICE void store(const Layout& layout, float* row) const {
    static_for<first_quad, end_quad>([&](int q) {
      if (q < layout.harmonics.quads.count) {
        store_quad(row + 4 * q, {{at[4 * q], at[4 * q + 1], at[4 * q + 2], at[4 * q + 3]}});
      }
    });
  }
};

// The invariants of one atom's radial function n. Its sums come from read(band), which returns a
// function from a harmonic's index to a float or a dual number.
template <class Sizes>
class Invariants {
 public:
  NEP_DEVICE Invariants(const Context& context, int n)
      : shape_(context.model.shape), layout_(context.layout), n_(n) {}

  // Calls emit(descriptor's index, its value or tangent).
  template <class Read, class Emit>
  NEP_DEVICE void find(Read read, Emit emit) const {
    for_each_band([&](auto band) {
      using Degrees = decltype(band);
      const auto sums = read(band);
      const auto emit_row = [&](int row, float value) {
        with_descriptor<Degrees>(row, [&](int d) { emit(d, value); });
      };
      if constexpr (Degrees::first_degree == 1) {
        invariants<Degrees::last_degree>(shape_.extras, sums, emit_row);
      } else {
        squares<Degrees::first_degree, Degrees::last_degree>(sums, emit_row);
      }
    });
  }

  // Stores the derivatives by the sums, from slope(descriptor's index). `out` may be the row that
  // is read.
  template <class Read, class Slope>
  NEP_DEVICE void pull_back(Read read, Slope slope, float* out) const {
    for_each_band([&](auto band) {
      using Degrees = decltype(band);
      const auto sums = read(band);
      const auto slope_of_row = [&](int row) {
        decltype(slope(0)) value{};
        with_descriptor<Degrees>(row, [&](int d) { value = slope(d); });
        return value;
      };
      if constexpr (Degrees::first_degree == 1) {
        invariants_adjoint<Degrees::last_degree>(shape_.extras, sums, slope_of_row, band.at);
      } else {
        squares_adjoint<Degrees::first_degree, Degrees::last_degree>(sums, slope_of_row, band.at);
      }
      band.store(layout_, out);
    });
  }

  // What can be passed as `read`.
  NEP_DEVICE auto values(const float* row) const {
    return [this, row](auto band) {
      band.load(layout_, row);
      return [band](int m) { return band.at[m]; };
    };
  }
  NEP_DEVICE auto duals(const float* row, const float* tangent_row) const {
    return [this, row, tangent_row](auto band) {
      auto tangents = band;
      band.load(layout_, row);
      tangents.load(layout_, tangent_row);
      return [band, tangents](int m) { return Dual<float>{band.at[m], tangents.at[m]}; };
    };
  }

 private:
  template <class Body>
  NEP_DEVICE void for_each_band(Body body) const {
    // The first band has all that the extra invariants need.
    if constexpr (!Sizes::is_usual) {
      if (shape_.l_max <= 2) {
        body(Band<1, 2>{});
        return;
      }
    }
    body(Band<1, 4>{});
    if constexpr (!Sizes::is_usual) {
      if (shape_.l_max > 4) {
        body(Band<5, 6>{});
      }
      if (shape_.l_max > 6) {
        body(Band<7, max_l>{});
      }
    }
  }

  // Calls body(descriptor's index), if the model has this row. The formulas count rows as if l_max
  // were the band's last degree.
  template <class Degrees, class Body>
  NEP_DEVICE void with_descriptor(int row, Body body) const {
    if (Degrees::first_degree == 1 && row >= Degrees::last_degree) {
      body(shape_.angular_descriptor(row - Degrees::last_degree + shape_.l_max, n_));
    } else if (row < shape_.l_max) {
      body(shape_.angular_descriptor(row, n_));
    }
  }

  const Shape& shape_;
  const Layout& layout_;
  int n_;
};

}  // namespace nep::cuda
