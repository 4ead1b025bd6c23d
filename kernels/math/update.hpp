// The update rules. SOAP (Vyas et al., arXiv:2409.11321) is AdamW in the eigenbases of a weight
// matrix's two gradient covariances, so AdamW is the case in which nothing is rotated.
#pragma once

#include <cstdint>

#include "kernels/math/eigenbasis.hpp"

namespace nep {

// Which parameters a block changes. Blocks of one scope never overlap, and scopes go in this order.
enum class Scope { own, centre, all_centres };
inline constexpr int scope_count = 3;
inline constexpr int any_type = -1;

// One matrix of parameters with its own optimizer state.
struct ParameterBlock {
  int first;  // in the parameter array
  int rows, columns;
  // Several matrices, `copy_step` apart, may share a step. It follows the sum of their gradients.
  int copies, copy_step;
  Scope scope;
  // Unless they are any_type, the block rests in a step in which no frame holds both of these
  // types.
  int centre_type, neighbour_type;
  bool rotated;
  float rate;              // times the learning rate
  float decay;             // times the weight decay
  std::int64_t state = 0;  // its place in the optimizer's state

  NEP_HD int size() const { return rows * padded(columns); }
  // `touched` is [t][u]: whether a frame of the batch holds both types.
  NEP_HD bool is_due(const std::uint8_t* touched, int types) const {
    return centre_type == any_type || touched[centre_type * types + neighbour_type] != 0;
  }
  // The pair of types, as t * types + u, without which a copy's gradient is 0.
  NEP_HD int pair_of_copy(int copy, int types) const {
    const int centre = scope == Scope::all_centres ? copy : centre_type;
    const bool fixed_neighbour = scope != Scope::centre && neighbour_type != any_type;
    return centre * types + (fixed_neighbour ? neighbour_type : copy);
  }
  NEP_HD int state_size() const {
    const int bases = 2 * rows * padded(rows) + 3 * columns * padded(columns);
    return lanes + 2 * size() + (rotated ? bases : 0);
  }
  NEP_HD int scratch_size() const {
    const int side = padded(rows > columns ? rows : columns);
    return 2 * size() + (rotated ? 4 * side * side : 0);
  }
};

struct UpdateSettings {
  float rate;
  float weight_decay;
  float momentum_decay, variance_decay, covariance_decay;  // for each step
  int refresh_interval;                                    // steps
  float max_norm;                                          // of the gradient
  float max_norm_ratio;                                    // to its running mean
};

// The start of the optimizer's state.
struct alignas(lanes * sizeof(float)) ClipState {
  float running_norm;
  float failed_steps;  // that had a non-finite gradient, and changed nothing
};

// The factor for a gradient of this norm; 0 means that the step must be left out.
NEP_HD float clip_factor(float norm, const UpdateSettings& settings, ClipState& state) {
  if (!(norm < INFINITY)) {
    state.failed_steps += 1;
    return 0;
  }
  float limit = settings.max_norm;
  if (state.running_norm > 0) {
    limit = fminf(limit, settings.max_norm_ratio * state.running_norm);
    state.running_norm += 0.05F * (fminf(norm, limit) - state.running_norm);
  } else {
    state.running_norm = fminf(norm, limit);
  }
  return norm > limit ? limit / norm : 1;
}

// A block's optimizer state, which starts as zeros. All of it is in the current bases.
struct BlockState {
  static constexpr int momentum_offset = lanes;  // the variance follows it

  float* steps;
  Matrix momentum, variance;
  Matrix row_covariance, row_axes;  // the axes are the rows of their matrix
  Matrix column_covariance, column_axes, column_axes_transposed;
};

NEP_HD BlockState block_state(const ParameterBlock& block, float* all_states) {
  MatrixArena arena{all_states + block.state};
  const int r = block.rotated ? block.rows : 0;
  const int c = block.rotated ? block.columns : 0;
  return {arena.take(1, 1).data,
          arena.take(block.rows, block.columns),
          arena.take(block.rows, block.columns),
          arena.take(r, r),
          arena.take(r, r),
          arena.take(c, c),
          arena.take(c, c),
          arena.take(c, c)};
}

// The number of the step that a block takes now, from 1.
NEP_HD int next_step(const BlockState& state, const UpdateSettings& settings) {
  // Past this count the bias corrections are 1, and only its place in the cycle matters.
  const int wrap = (1 << 20) / settings.refresh_interval * settings.refresh_interval;
  const int previous = int(*state.steps);
  return (previous < 2 * wrap ? previous : wrap) + 1;
}

// The bases move fastest at the start, where they are refreshed at each power of two.
NEP_HD bool ends_with_refresh(int step, const UpdateSettings& settings) {
  const bool young = step < 2 * settings.refresh_interval;
  return young ? (step & (step - 1)) == 0 : step % settings.refresh_interval == 0;
}

struct Adam {
  float momentum_gain, variance_gain, momentum_debias, variance_debias;

  // Moves the two averages on, and returns the direction.
  template <class R>
  NEP_HD R direction(R gradient, R& momentum, R& variance) const {
    momentum += momentum_gain * (gradient - momentum);
    variance += variance_gain * (gradient * gradient - variance);
    return momentum * momentum_debias / (square_root(variance * variance_debias) + 1e-12F);
  }
};

NEP_HD Adam adam_at(float step, const UpdateSettings& settings) {
  return {1 - settings.momentum_decay, 1 - settings.variance_decay,
          1 / (1 - powf(settings.momentum_decay, step)),
          1 / (1 - powf(settings.variance_decay, step))};
}

// How a block's parameters follow its direction.
struct Descent {
  float kept, rate;

  template <class R>
  NEP_HD R moved(R parameter, R direction) const {
    return kept * parameter - rate * direction;
  }
};

NEP_HD Descent descent_of(const ParameterBlock& block, const UpdateSettings& settings) {
  return {1 - settings.rate * settings.weight_decay * block.decay, settings.rate * block.rate};
}

// Replaces the gradient by Adam's direction.
template <class Team>
NEP_HD void adam_direction(const Team& team, const UpdateSettings& settings, float step,
                           const BlockState& state, const Matrix& gradient) {
  const Adam adam = adam_at(step, settings);
  team.each_value(gradient.size(), [&](int i) {
    auto& g = Team::at(gradient.data, i);
    g = adam.direction(g, Team::at(state.momentum.data, i), Team::at(state.variance.data, i));
  });
}

template <class Team>
NEP_HD void start_bases(const Team& team, const BlockState& state) {
  set_identity(team, state.row_axes);
  set_identity(team, state.column_axes);
  set_identity(team, state.column_axes_transposed);
}

// Moves both bases towards their eigenvectors, and Adam's averages with them.
template <class Team>
NEP_HD void refresh_bases(const Team& team, const BlockState& state, MatrixArena scratch) {
  const int rows = state.momentum.rows;
  const int columns = state.momentum.columns;
  const Matrix momentum = scratch.take(rows, columns);
  const Matrix variance = scratch.take(rows, columns);
  const auto square = [&](const Matrix& matrix) {
    team.each_value(matrix.size(),
                    [&](int i) { Team::at(matrix.data, i) *= Team::at(matrix.data, i); });
  };

  MatrixArena row_scratch = scratch;
  const Matrix row_rotation = row_scratch.take(rows, rows);
  jacobi_sweep(team, state.row_covariance, row_rotation, row_scratch.next);
  turn_axes(team, row_rotation, state.row_axes, row_scratch);
  team.multiply(row_rotation.by_rows(), state.momentum, momentum);
  square(row_rotation);
  team.multiply(row_rotation.by_rows(), state.variance, variance);

  const Matrix column_rotation = scratch.take(columns, columns);
  jacobi_sweep(team, state.column_covariance, column_rotation, scratch.next);
  turn_axes(team, column_rotation, state.column_axes, scratch);
  team.transpose(state.column_axes, state.column_axes_transposed);
  const Matrix inverse = scratch.take(columns, columns);
  team.transpose(column_rotation, inverse);
  team.multiply(momentum.by_rows(), inverse, state.momentum);
  square(inverse);
  team.multiply(variance.by_rows(), inverse, state.variance);
}

// In the next three, a column of each result needs only the same column of the scratch matrix. So
// several teams may share out the columns, if `in` and `out` are not the same.
template <class Team>
NEP_HD void into_bases(const Team& team, const BlockState& state, const Matrix& in,
                       const Matrix& half_turned, const Matrix& out) {
  team.multiply(in.by_rows(), state.column_axes_transposed, half_turned);
  team.multiply(state.row_axes.by_rows(), half_turned, out);
}

template <class Team>
NEP_HD void out_of_bases(const Team& team, const BlockState& state, const Matrix& in,
                         const Matrix& half_turned, const Matrix& out) {
  team.multiply(in.by_rows(), state.column_axes, half_turned);
  team.multiply(state.row_axes.by_columns(), half_turned, out);
}

// `gradient` is in the bases.
template <class Team>
NEP_HD void add_to_covariances(const Team& team, const BlockState& state, float decay,
                               const Matrix& gradient, const Matrix& transposed) {
  team.transpose(gradient, transposed);
  team.multiply_add(gradient.by_columns(), gradient, decay, state.column_covariance);
  team.multiply_add(gradient.by_rows(), transposed, decay, state.row_covariance);
}

// Replaces the gradient by SOAP's direction.
template <class Team>
NEP_HD void soap_direction(const Team& team, const UpdateSettings& settings, float step,
                           const BlockState& state, const Matrix& gradient, MatrixArena scratch) {
  const Matrix half_turned = scratch.take(gradient.rows, gradient.columns);
  into_bases(team, state, gradient, half_turned, gradient);
  add_to_covariances(team, state, settings.covariance_decay, gradient,
                     scratch.take(gradient.columns, gradient.rows));
  adam_direction(team, settings, step, state, gradient);
  out_of_bases(team, state, gradient, half_turned, gradient);
}

struct UpdateArrays {
  float* parameters;
  const float* gradient;
  float* state;
  float clip;                   // multiplies the gradient
  const std::uint8_t* touched;  // as ParameterBlock::is_due() takes it
  int types;
};

// The whole step of one block, on a core. kernels/cuda/update.cu takes the same steps for all
// blocks at once. `scratch` holds block.scratch_size() floats.
template <class Team>
NEP_HD void update_block(const Team& team, const ParameterBlock& block,
                         const UpdateSettings& settings, const UpdateArrays& arrays,
                         float* scratch) {
  const BlockState state = block_state(block, arrays.state);
  const int size = block.size();
  const int step = next_step(state, settings);

  MatrixArena arena{scratch};
  const Matrix direction = arena.take(block.rows, block.columns);
  team.each_value(size, [&](int i) {
    auto sum = Team::at(arrays.gradient, block.first + i);
    for (int copy = 1; copy < block.copies; ++copy) {
      if (arrays.touched[block.pair_of_copy(copy, arrays.types)] != 0) {
        sum += Team::at(arrays.gradient, block.first + copy * block.copy_step + i);
      }
    }
    Team::at(direction.data, i) = sum * arrays.clip;
  });
  *state.steps = float(step);

  if (block.rotated) {
    if (step == 1) {
      start_bases(team, state);
    }
    soap_direction(team, settings, float(step), state, direction, arena);
  } else {
    adam_direction(team, settings, float(step), state, direction);
  }

  const Descent descent = descent_of(block, settings);
  const auto apply = [&](float* parameters, int i) {
    Team::at(parameters, i) = descent.moved(Team::at(parameters, i), Team::at(direction.data, i));
  };
  if (block.copies == 1) {
    team.each_value(size, [&](int i) { apply(arrays.parameters + block.first, i); });
  } else {
    team.each_row(block.copies, [&](int copy) {
      float* const parameters = arrays.parameters + block.first + copy * block.copy_step;
      team.along_row(size, [&](int i) { apply(parameters, i); });
    });
  }
  if (block.rotated && ends_with_refresh(step, settings)) {
    refresh_bases(team, state, MatrixArena{scratch});
  }
}

}  // namespace nep
