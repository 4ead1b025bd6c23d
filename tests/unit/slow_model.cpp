#include "tests/unit/slow_model.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

namespace nep::test {
namespace {

using Point = Vec3<double>;

struct Neighbour {
  Point unit;
  std::vector<double> g;  // [n], angular
};

double legendre(int l, double x) {
  double previous = 1;
  double current = x;
  for (int k = 1; k < l; ++k) {
    previous = std::exchange(current, ((2 * k + 1) * x * current - k * previous) / (k + 1));
  }
  return current;
}

std::vector<double> radial_functions(const double* c, const Expansion& expansion, double r,
                                     double cutoff) {
  std::vector<double> g(expansion.functions);
  const double x = 2 * std::pow(r / cutoff - 1, 2) - 1;
  for (int k = 0; k < expansion.basis && r < cutoff; ++k) {
    const double f = (std::cos(k * std::acos(x)) + 1) * (1 + std::cos(pi * r / cutoff)) / 4;
    for (int n = 0; n < expansion.functions; ++n) {
      g[n] += c[k * expansion.width() + n] * f;
    }
  }
  return g;
}

// The density of degree l in a direction, by the addition theorem.
double density(const std::vector<Neighbour>& neighbours, int n, int l, const Point& direction) {
  double sum = 0;
  for (const Neighbour& neighbour : neighbours) {
    sum += neighbour.g[n] * legendre(l, dot(neighbour.unit, direction));
  }
  return sum * (2 * l + 1) / (4 * pi);
}

double triple_integral(const std::vector<Neighbour>& neighbours, int n,
                       std::array<int, 3> degrees) {
  constexpr int azimuths = 9;
  const double inner = std::sqrt(5 - 2 * std::sqrt(10.0 / 7)) / 3;
  const double outer = std::sqrt(5 + 2 * std::sqrt(10.0 / 7)) / 3;
  const double of_inner = (322 + 13 * std::sqrt(70.0)) / 900;
  const double of_outer = (322 - 13 * std::sqrt(70.0)) / 900;
  const std::pair<double, double> nodes[] = {{0, 128.0 / 225},
                                             {inner, of_inner},
                                             {-inner, of_inner},
                                             {outer, of_outer},
                                             {-outer, of_outer}};
  double sum = 0;
  for (const auto& [z, weight] : nodes) {
    for (int i = 0; i < azimuths; ++i) {
      const double angle = 2 * pi * i / azimuths;
      const Point u{std::sqrt(1 - z * z) * std::cos(angle), std::sqrt(1 - z * z) * std::sin(angle),
                    z};
      sum += weight * 2 * pi / azimuths * density(neighbours, n, degrees[0], u) *
             density(neighbours, n, degrees[1], u) * density(neighbours, n, degrees[2], u);
    }
  }
  return sum;
}

void add_angular_descriptors(const Shape& shape, const std::vector<Neighbour>& neighbours,
                             std::vector<double>& q) {
  const std::pair<double, std::array<int, 3>> extras[] = {
      {-std::sqrt(14 * pi / 25), {2, 2, 2}}, {7.0 / 15, {}},
      {std::sqrt(2 * pi / 3), {1, 1, 2}},    {-std::sqrt(4 * pi / 9), {1, 2, 3}},
      {std::sqrt(3 * pi / 7), {2, 3, 3}},    {std::sqrt(pi / 3), {1, 3, 4}}};
  for (int l = 1; l <= shape.l_max; ++l) {
    for (int n = 0; n < shape.angular.functions; ++n) {
      q.push_back(0);
      for (const Neighbour& neighbour : neighbours) {
        q.back() += neighbour.g[n] * density(neighbours, n, l, neighbour.unit);
      }
    }
  }
  for (unsigned i = 0; i < std::size(extras); ++i) {
    for (int n = 0; n < shape.angular.functions && (shape.extras >> i & 1U) != 0; ++n) {
      q.push_back(extras[i].first * (i == 1 ? std::pow(q[shape.radial.functions + n], 2)
                                            : triple_integral(neighbours, n, extras[i].second)));
    }
  }
}

// `moved(pair)` gives a pair's vector.
template <class Moved>
double energy(const Model& model, const double* parameters, const PreparedFrame& frame,
              Moved moved) {
  const Shape& shape = model.network.shape;
  std::vector<std::vector<double>> q(frame.atoms(), std::vector<double>(shape.radial.functions));
  std::vector<std::vector<Neighbour>> neighbours(frame.atoms());
  for (const Pair& pair : frame.pairs) {
    const Point d = moved(pair);
    const double r = std::sqrt(dot(d, d));
    for (const auto& [i, j, sign] :
         {std::tuple(pair.i, pair.j, 1), std::tuple(pair.j, pair.i, -1)}) {
      const int t = frame.type_of(i);
      const int u = frame.type_of(j);
      const Cutoff cutoff = model.architecture.pair_cutoff(t, u);
      const auto g =
          radial_functions(parameters + shape.radial_c(t, u), shape.radial, r, cutoff.radial);
      std::ranges::transform(q[i], g, q[i].begin(), std::plus());
      if (r < cutoff.angular) {
        neighbours[i].push_back(
            {d * (sign / r), radial_functions(parameters + shape.angular_c(t, u), shape.angular, r,
                                              cutoff.angular)});
      }
    }
  }
  double total = 0;
  for (int i = 0; i < frame.atoms(); ++i) {
    const int t = frame.type_of(i);
    add_angular_descriptors(shape, neighbours[i], q[i]);
    total += parameters[shape.energy_offset(t)];
    for (int h = 0; h < shape.neurons; ++h) {
      double z = parameters[shape.bias(t) + h];
      for (int d = 0; d < shape.descriptors; ++d) {
        const int input = model.network.input(t, d);
        z += parameters[shape.weights(t) + d * shape.neuron_width() + h] *
             (q[i][d] - model.network.mean[input]) * model.network.scale[input];
      }
      total += parameters[shape.output_weights(t) + h] * std::tanh(z);
    }
  }
  return total;
}

double cost(double error, const LossTerm& term) {
  const double size = std::abs(error);
  const double linear = std::min<double>(size, term.fade);
  const double logarithmic =
      size > term.fade ? 2 * term.huber * term.fade * std::log(size / term.fade) : 0;
  return term.weight *
         (logarithmic +
          (size <= term.huber ? size * size : term.huber * (2 * linear - term.huber)));
}

double& component(Point& point, int axis) {
  return axis == 0 ? point.x : axis == 1 ? point.y : point.z;
}

}  // namespace

double slow_loss(const Model& model, const std::vector<double>& parameters,
                 const PreparedFrame& frame, LossSettings settings) {
  for (const int kind : {target::energy, target::force}) {
    if (LossTerm& term = settings.term[kind]; frame.label.is_unusual) {
      term = {term.weight, term.huber * settings.unusual_leeway, INFINITY};
    }
  }
  constexpr double step = 2e-5;
  // Minus the energy's slope when each pair's vector changes along `axis` by `amount(pair, d)`.
  const auto push = [&](int axis, auto amount) {
    const auto at = [&](double size) {
      return energy(model, parameters.data(), frame, [&](const Pair& pair) {
        Point d{pair.d.x, pair.d.y, pair.d.z};
        component(d, axis) += size * amount(pair, d);
        return d;
      });
    };
    return (at(-step) - at(step)) / (2 * step);
  };
  const double atoms = frame.atoms();
  const double at_rest = energy(model, parameters.data(), frame, [](const Pair& pair) {
    return Point{pair.d.x, pair.d.y, pair.d.z};
  });
  double loss = frame.label.energy_weight *
                cost((at_rest - frame.label.energy) / atoms, settings.term[target::energy]);
  for (int i = 0; i < 3 * frame.atoms(); ++i) {
    const ForceLabel& label = frame.force_labels[i / 3];
    Point expected{label.force.x, label.force.y, label.force.z};
    const double force = push(i % 3, [&](const Pair& pair, Point) {
      return int(pair.j == i / 3) - int(pair.i == i / 3);
    });
    loss += label.weight * cost(force - component(expected, i % 3), settings.term[target::force]);
  }
  for (int i = 0; i < virial_size; ++i) {
    const double virial =
        push(i % 3, [&](const Pair&, Point d) { return component(d, i < 3 ? i : (i + 1) % 3); });
    loss += frame.label.virial_weight * (i < 3 ? 1 : settings.shear) *
            cost((virial - frame.label.virial[i]) / atoms, settings.term[target::virial]);
  }
  return loss;
}

}  // namespace nep::test
