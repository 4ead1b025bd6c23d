// Steps that types share, against SOAP as its paper gives it: in double precision, with the
// momentum in the parameters' own basis. Only the axes are taken from the back end, since any
// orthonormal axes near the eigenvectors will do.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "src/train/optimizer_blocks.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/support.hpp"

namespace nep::test {
namespace {

struct Dense {
  int rows, columns;
  std::vector<double> values;

  template <class Entry>
  Dense(int rows, int columns, Entry entry) : rows(rows), columns(columns) {
    for (int i = 0; i < rows * columns; ++i) {
      values.push_back(entry(i / columns, i % columns));
    }
  }
  Dense(int rows, int columns, double diagonal)
      : Dense(rows, columns, [=](int i, int j) { return i == j ? diagonal : 0; }) {}
  explicit Dense(const Matrix& m)
      : Dense(m.rows, m.columns, [&](int i, int j) { return m.data[i * m.width() + j]; }) {}

  double operator()(int i, int j) const { return values[i * columns + j]; }
  Dense transposed() const {
    return {columns, rows, [&](int i, int j) { return (*this)(j, i); }};
  }
  Dense squares() const {
    return {rows, columns, [&](int i, int j) { return (*this)(i, j) * (*this)(i, j); }};
  }
  // kept * this + gain * other
  Dense mixed(double kept, double gain, const Dense& other) const {
    return {rows, columns, [&](int i, int j) { return kept * (*this)(i, j) + gain * other(i, j); }};
  }
  Dense operator*(const Dense& other) const {
    return {rows, other.columns, [&](int i, int j) {
              double sum = 0;
              for (int k = 0; k < columns; ++k) {
                sum += (*this)(i, k) * other(k, j);
              }
              return sum;
            }};
  }
};

// Matrices of one size that take one step together, from the sum of their gradients.
struct TextbookSoap {
  Scope scope;
  std::vector<int> firsts;
  int rows, columns;
  std::vector<int> needed_types;  // it rests unless one frame holds these
  bool rotated;
  double rate, decay;
  int steps = 0;
  Dense momentum{rows, columns, 0.}, variance{rows, columns, 0.};
  Dense left{rows, rows, 1.}, right{columns, columns, 1.};
  Dense left_covariance{rows, rows, 0.}, right_covariance{columns, columns, 0.};

  void step(const UpdateSettings& settings, const std::vector<float>& all_gradients,
            std::vector<double>& parameters) {
    const Dense g(rows, columns, [&](int i, int j) {
      double sum = 0;
      for (const int first : firsts) {
        sum += all_gradients[first + i * padded(columns) + j];
      }
      return sum;
    });
    const double beta1 = settings.momentum_decay;
    const double beta2 = settings.variance_decay;
    ++steps;
    left_covariance = left_covariance.mixed(settings.covariance_decay, 1, g * g.transposed());
    right_covariance = right_covariance.mixed(settings.covariance_decay, 1, g.transposed() * g);
    momentum = momentum.mixed(beta1, 1 - beta1, g);
    variance = variance.mixed(beta2, 1 - beta2, (left * g * right.transposed()).squares());
    const Dense turned = left * momentum * right.transposed();
    const Dense adam(rows, columns, [&](int i, int j) {
      return turned(i, j) / (1 - std::pow(beta1, steps)) /
             (std::sqrt(variance(i, j) / (1 - std::pow(beta2, steps))) + 1e-12);
    });
    const Dense direction = left.transposed() * adam * right;
    for (const int first : firsts) {
      for (int i = 0; i < rows * columns; ++i) {
        double& parameter = parameters[first + i / columns * padded(columns) + i % columns];
        parameter -= settings.rate *
                     (decay * settings.weight_decay * parameter + rate * direction.values[i]);
      }
    }
  }

  void adopt_axes(const BlockState& state) {
    const Dense new_left(state.row_axes);
    const Dense new_right(state.column_axes);
    variance = (new_left * left.transposed()).squares() * variance *
               (right * new_right.transposed()).squares();
    left = new_left;
    right = new_right;
  }
};

// In the order in which their steps are taken.
std::vector<TextbookSoap> textbook_matrices(const Shape& shape) {
  constexpr double own = 0.08;
  constexpr double shared = 0.5;
  const bool few = shape.types <= 6;
  const auto over_types = [&](auto first) {
    std::vector<int> firsts(shape.types);
    std::ranges::generate(firsts, [&, type = 0]() mutable { return first(type++); });
    return firsts;
  };
  std::vector<TextbookSoap> all;
  for (const bool is_output : {false, true}) {
    const int rows = is_output ? 1 : shape.descriptors + 1;
    const std::vector<int> firsts =
        over_types([&](int t) { return is_output ? shape.output_weights(t) : shape.weights(t); });
    all.push_back({Scope::all_centres, firsts, rows, shape.neurons, {}, true, shared, 0});
    for (int t = 0; t < shape.types; ++t) {
      all.push_back({Scope::own, {firsts[t]}, rows, shape.neurons, {t}, few, own, 1});
    }
  }
  const std::vector<int> offsets = over_types([&](int t) { return shape.energy_offset(t); });
  all.push_back({Scope::all_centres, offsets, 1, 1, {}, false, 1, 0});
  for (const bool radial : {true, false}) {
    const auto [n, k] = radial ? shape.radial : shape.angular;
    const auto c = [&](int t, int u) {
      return radial ? shape.radial_c(t, u) : shape.angular_c(t, u);
    };
    for (int t = 0; t < shape.types; ++t) {
      const std::vector<int> as_centre = over_types([&](int u) { return c(t, u); });
      const std::vector<int> as_neighbour = over_types([&](int u) { return c(u, t); });
      all.push_back({Scope::centre, as_centre, k, n, {t}, true, shared, 0});
      all.push_back({Scope::all_centres, as_neighbour, k, n, {t}, true, shared, 0});
      for (int u = 0; u < (few ? 1 : shape.types); ++u) {
        all.push_back(
            {Scope::own, {c(t, u)}, few ? shape.types * k : k, n, {t, few ? t : u}, few, own, 1});
      }
    }
  }
  std::ranges::stable_sort(all, {}, &TextbookSoap::scope);
  return all;
}

// The share of a covariance's squares that lies off its diagonal.
double off_diagonal_share(const Dense& covariance) {
  const Dense squares = covariance.squares();
  double diagonal = 0;
  for (int i = 0; i < squares.rows; ++i) {
    diagonal += squares(i, i);
  }
  return 1 - diagonal / std::reduce(squares.values.begin(), squares.values.end());
}

void check_shared_steps(const Backend& backend, int types, int neurons) {
  Random random{51};
  Architecture architecture = small_architecture({3, 4}, {2, 3}, 2, 1, neurons);
  architecture.elements.resize(types);
  std::iota(architecture.elements.begin(), architecture.elements.end(), 1);
  architecture.cutoffs.assign(types, {4.2, 3.6});
  const Model model = random_model(architecture, random);
  const Shape& shape = model.network.shape;

  // With seven types, one never occurs, and most pairs never meet.
  const std::vector<std::vector<int>> frame_types{{0, 1}, {1, types - 1}, {2, 0, types - 2}};
  std::vector<Frame> frames;
  for (const std::vector<int>& present : frame_types) {
    Frame& frame = frames.emplace_back(random_frame(architecture, 6, 18, random));
    for (int i = 0; i < frame.atoms(); ++i) {
      frame.elements[i] = architecture.elements[present[i % present.size()]];
    }
  }
  Recipe recipe;
  recipe.optimizer = UpdateRule::soap;
  recipe.types_share_steps = true;
  const OptimizerLayout layout = lay_out_optimizer(shape, recipe, false);
  const std::unique_ptr<Evaluator> evaluator = backend.make(architecture, Purpose::train);
  evaluator->set_network(model.network);
  evaluator->load(prepare(model, frames), Keep::pairs);
  AllReduce one_rank;
  const std::unique_ptr<Gradient> gradient = evaluator->make_gradient(one_rank);
  const std::unique_ptr<Optimizer> optimizer =
      gradient->make_optimizer(layout.blocks, std::vector<float>(layout.state_size));

  std::vector<TextbookSoap> matrices = textbook_matrices(shape);
  Step step{{{}, {{{1, INFINITY}, {0.1F, INFINITY}, {0.1F, INFINITY}}, 1}, 0.1F},
            {0.01F, 0.5F, 0.9F, 0.99F, 0.95F, 2, INFINITY, INFINITY}};
  for (const std::vector<int>& batch : {std::vector{0}, {1, 2}, {0, 1}, {2}, {1}, {0, 2}}) {
    step.frames = batch;
    const std::vector<float> before = evaluator->parameters();
    const std::vector<float> gradients = gradient->of(step).values;
    PhaseTimes times;
    optimizer->train(
        {&step, 1}, [](std::span<const LossSums>) {}, times);
    std::vector<float> state = optimizer->state();

    std::vector<double> expected(before.begin(), before.end());
    for (TextbookSoap& matrix : matrices) {
      const bool due = std::ranges::any_of(batch, [&](int frame) {
        return std::ranges::all_of(matrix.needed_types, [&](int type) {
          return std::ranges::count(frame_types[frame], type) > 0;
        });
      });
      if (due) {
        matrix.step(step.update, gradients, expected);
      }
      if (due && matrix.rotated) {
        const auto block = std::ranges::find_if(layout.blocks, [&](const ParameterBlock& b) {
          return b.scope == matrix.scope && b.first == matrix.firsts[0];
        });
        REQUIRE(block != layout.blocks.end());
        const BlockState actual = block_state(*block, state.data());
        matrix.adopt_axes(actual);
        const Dense left = matrix.left * matrix.left_covariance * matrix.left.transposed();
        const Dense right = matrix.right * matrix.right_covariance * matrix.right.transposed();
        CHECK(relative_error(Dense(actual.row_covariance).values, left.values) < 1e-4);
        CHECK(relative_error(Dense(actual.column_covariance).values, right.values) < 1e-4);
        if (matrix.steps == 6) {
          CHECK(std::max(off_diagonal_share(left), off_diagonal_share(right)) < 0.01);
        }
      }
    }
    std::vector<double> change(expected.size());
    std::ranges::transform(evaluator->parameters(), before, change.begin(), std::minus());
    std::ranges::transform(expected, before, expected.begin(), std::minus());
    CHECK(relative_error(change, expected) < 1e-3);
  }
}

}  // namespace

TEST_CASE("shared steps follow SOAP's textbook form", "[backend]") {
  // The widest network's matrices do not fit in the shared memory of every GPU.
  for (const auto& [types, neurons] : {std::pair{3, 5}, {7, 11}, {7, 98}}) {
    INFO(types << " types, " << neurons << " neurons");
    for (const Backend& backend : backends()) {
      check_shared_steps(backend, types, neurons);
    }
  }
}

}  // namespace nep::test
