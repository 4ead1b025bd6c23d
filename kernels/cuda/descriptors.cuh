// From moments to descriptors and back. The forward pass runs these on values, and the backward
// pass on their tangents.
#pragma once

#include "kernels/cuda/tile.cuh"

namespace nep::cuda {

// sums[n] += the sum over k < count of c[k][n] * moments[k], for one pack of n and one quad of
// harmonics. It takes at most `Most` of the k, and starts all their loads before it needs the
// first.
template <int Most, int Functions>
__device__ void add_through_c(const Context& context, const float* c, const float* moments,
                              int count, Quad (&sums)[Functions]) {
  const Quad moment = load_quad(moments);
  if constexpr (Most > 1) {
    if (count > 1) {
      add_through_c<Most - 1>(context, c + context.model.shape.angular.width(),
                              moments + context.layout.harmonic_width, count - 1, sums);
    }
  }
  const Floats<Functions> weights(c);
  static_for<0, Functions>([&](int n) { sums[n].add(moment, weights[n]); });
}

// Calls emit(a, n, first harmonic, quad) for s = c A.
template <class Emit>
__device__ void angular_sums(const Context& context, const Tile& tile, const Moments& moments,
                             Emit emit) {
  const Shape& shape = context.model.shape;
  const Layout& layout = context.layout;
  each(tile.atoms.count, layout.harmonic_quads, [&](int a, int q) {
    const float* const first_c = context.model.parameters + shape.angular_c(tile.type[a], 0);
    const float* const first_moments = tile.angular(layout, moments, 0) + 4 * q;
    for_each_pack(shape.angular.functions, [&](int first, auto count) {
      Quad sums[count]{};
      NEP_UNROLL(1)
      for (int u = 0; u < tile.frame_types; ++u) {
        if (const int i = tile.slot(u, a).angular_slot; i >= 0) {
          const float* const c = first_c + (tile.type_of_local[u] * shape.angular.size() + first);
          const float* const of_slot = first_moments + i * layout.angular_size;
          constexpr int batch = 7;
          NEP_UNROLL(1)
          for (int k = 0; k < shape.angular.basis; k += batch) {
            add_through_c<batch>(context, c + k * shape.angular.width(),
                                 of_slot + k * layout.harmonic_width, shape.angular.basis - k,
                                 sums);
          }
        }
      }
      static_for<0, count>([&](int n) { emit(a, first + n, 4 * q, sums[n]); });
    });
  });
}

// Calls emit(a, n, q_n) for q = c R.
template <class Emit>
__device__ void radial_descriptors(const Context& context, const Tile& tile, const Moments& moments,
                                   Emit emit) {
  const Shape& shape = context.model.shape;
  each_from_end(quads_of(shape.radial.functions), tile.atoms, [&](int q, int a) {
    Quad sum{};
    NEP_UNROLL(1)
    for (int u = 0; u < tile.frame_types; ++u) {
      const float* const c =
          context.model.parameters + (shape.radial_c(tile.type[a], tile.type_of_local[u]) + 4 * q);
      const float* const radial = tile.radial(context.layout, moments, u, a);
      NEP_UNROLL(1)
      for (int k = 0; k < shape.radial.basis; k += 4) {
        const Quad four = load_quad(radial + k);
        static_for<0, 4>([&](int i) {
          if (k + i < shape.radial.basis) {
            sum.add(load_quad(c + (k + i) * shape.radial.width()), four.at[i]);
          }
        });
      }
    }
    static_for<0, 4>([&](int i) {
      if (4 * q + i < shape.radial.functions) {
        emit(a, 4 * q + i, sum.at[i]);
      }
    });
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

  __device__ void load(const Layout& layout, const float* row) {
    static_for<first_quad, end_quad>([&](int q) {
      if (q < layout.harmonic_quads.count) {
        const Quad quad = load_quad(row + 4 * q);
        static_for<0, 4>([&](int i) { at[4 * q + i] = quad.at[i]; });
      }
    });
  }
  __device__ void store(const Layout& layout, float* row) const {
    static_for<first_quad, end_quad>([&](int q) {
      if (q < layout.harmonic_quads.count) {
        store_quad(row + 4 * q, {{at[4 * q], at[4 * q + 1], at[4 * q + 2], at[4 * q + 3]}});
      }
    });
  }
};

// The invariants of one atom's radial function n. Its sums come from read(band), which returns a
// function from a harmonic's index to a float or a dual number.
class Invariants {
 public:
  __device__ Invariants(const Context& context, int n)
      : shape_(context.model.shape), layout_(context.layout), n_(n) {}

  // Calls emit(descriptor's index, its value or tangent).
  template <class Read, class Emit>
  __device__ void find(Read read, Emit emit) const {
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
  __device__ void pull_back(Read read, Slope slope, float* out) const {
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
  __device__ auto values(const float* row) const {
    return [this, row](auto band) {
      band.load(layout_, row);
      return [band](int m) { return band.at[m]; };
    };
  }
  __device__ auto duals(const float* row, const float* tangent_row) const {
    return [this, row, tangent_row](auto band) {
      auto tangents = band;
      band.load(layout_, row);
      tangents.load(layout_, tangent_row);
      return [band, tangents](int m) { return Dual<float>{band.at[m], tangents.at[m]}; };
    };
  }

 private:
  template <class Body>
  __device__ void for_each_band(Body body) const {
    body(Band<1, 4>{});  // has all that the extra invariants need
    if (shape_.l_max > 4) {
      body(Band<5, 6>{});
    }
    if (shape_.l_max > 6) {
      body(Band<7, max_l>{});
    }
  }

  // Calls body(descriptor's index), if the model has this row. The formulas count rows as if l_max
  // were the band's last degree.
  template <class Degrees, class Body>
  __device__ void with_descriptor(int row, Body body) const {
    if (row >= Degrees::last_degree) {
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
