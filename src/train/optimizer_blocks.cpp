#include "src/train/optimizer_blocks.hpp"

#include <utility>

namespace nep {
namespace {

// Of the learning rate, when types share their steps: each parameter's own step is then a small
// correction to those that it takes with others.
constexpr float own_rate_when_sharing = 0.08F;
constexpr float shared_rate = 0.5F;

class LayoutBuilder {
 public:
  LayoutBuilder(const Shape& shape, const Recipe& recipe)
      : shape_(shape),
        soap_(recipe.optimizer == UpdateRule::soap),
        sharing_(recipe.types_share_steps),
        frozen_(recipe.freeze_descriptor) {}

  OptimizerLayout build(bool separate_offsets) && {
    for (int t = 0; t < shape_.types; ++t) {
      add_own_blocks(t);
      if (separate_offsets) {
        add_offset(t, 1, Scope::own, t);
      }
    }
    for (int t = 0; sharing_ && t < shape_.types; ++t) {
      for_each_expansion([&](const Expansion& e, auto c) {
        add_shared(c(t, 0), e.basis, e.functions, e.size(), Scope::centre, t);
      });
    }
    for (int u = 0; sharing_ && u < shape_.types; ++u) {
      for_each_expansion([&](const Expansion& e, auto c) {
        add_shared(c(0, u), e.basis, e.functions, shape_.type_size(), Scope::all_centres, u);
      });
    }
    if (sharing_) {
      add_shared(shape_.weights(0), shape_.descriptors + 1, shape_.neurons, shape_.type_size(),
                 Scope::all_centres, any_type);
      add_shared(shape_.output_weights(0), 1, shape_.neurons, shape_.type_size(),
                 Scope::all_centres, any_type);
    }
    if (!separate_offsets) {
      add_offset(0, shape_.types, Scope::all_centres, any_type);
    }
    return std::move(layout_);
  }

 private:
  void add(ParameterBlock block) {
    block.state = layout_.state_size;
    layout_.state_size += block.state_size();
    layout_.blocks.push_back(block);
  }

  void add_shared(int first, int rows, int columns, int copy_step, Scope scope, int type) {
    add({.first = first,
         .rows = rows,
         .columns = columns,
         .copies = shape_.types,
         .copy_step = copy_step,
         .scope = scope,
         .centre_type = type,
         .neighbour_type = type,
         .rotated = soap_,
         .rate = shared_rate,
         .decay = 0});
  }

  // The energy offsets of `copies` types, from `first_type` on, which move as one.
  void add_offset(int first_type, int copies, Scope scope, int type) {
    add({.first = shape_.energy_offset(first_type),
         .rows = 1,
         .columns = 1,
         .copies = copies,
         .copy_step = scope == Scope::own ? 0 : shape_.type_size(),
         .scope = scope,
         .centre_type = type,
         .neighbour_type = type,
         .rotated = false,
         .rate = 1,
         .decay = 0});
  }

  // Calls body(expansion, c), where c(t, u) finds a pair's coefficients, unless they are frozen.
  template <class Body>
  void for_each_expansion(Body body) const {
    if (!frozen_) {
      body(shape_.radial, [&](int t, int u) { return shape_.radial_c(t, u); });
      body(shape_.angular, [&](int t, int u) { return shape_.angular_c(t, u); });
    }
  }

  void add_own_blocks(int t) {
    const bool few_types = shape_.types <= most_types_in_one_matrix;
    // With many types the shared steps carry the rotation, and the own ones stay cheap.
    const bool rotated = soap_ && (few_types || !sharing_);
    const float rate = sharing_ ? own_rate_when_sharing : 1;
    const auto add_own = [&](int first, int rows, int columns, int u) {
      add({.first = first,
           .rows = rows,
           .columns = columns,
           .copies = 1,
           .copy_step = 0,
           .scope = Scope::own,
           .centre_type = t,
           .neighbour_type = u,
           .rotated = rotated,
           .rate = rate,
           .decay = 1});
    };
    add_own(shape_.weights(t), shape_.descriptors + 1, shape_.neurons, t);
    add_own(shape_.output_weights(t), 1, shape_.neurons, t);
    for_each_expansion([&](const Expansion& e, auto c) {
      if (soap_ && few_types) {
        add_own(c(t, 0), shape_.types * e.basis, e.functions, t);
        return;
      }
      for (int u = 0; u < shape_.types; ++u) {
        add_own(c(t, u), e.basis, e.functions, u);
      }
    });
  }

  const Shape& shape_;
  bool soap_, sharing_, frozen_;
  OptimizerLayout layout_{{}, sizeof(ClipState) / sizeof(float)};
};

}  // namespace

OptimizerLayout lay_out_optimizer(const Shape& shape, const Recipe& recipe, bool separate_offsets) {
  return LayoutBuilder(shape, recipe).build(separate_offsets);
}

}  // namespace nep
