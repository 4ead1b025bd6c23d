#include "src/prepare/starting_model.hpp"

#include <algorithm>

#include "src/base/log.hpp"
#include "src/prepare/fine_tuning.hpp"
#include "src/train/initial_network.hpp"

namespace nep {
namespace {

// Offsets that differ take one of nep.txt's neurons.
StartingModel random_model(const RunSettings& settings, bool compositions_differ) {
  Model model{
      settings.architecture, {}, {}, std::vector<double>(settings.architecture.types()), {}};
  const bool separate_offsets = compositions_differ && model.architecture.neurons > 1;
  model.architecture.neurons -= separate_offsets ? 1 : 0;
  model.network = random_network(model.architecture.shape(), settings.recipe.seed,
                                 settings.recipe.types_share_steps);
  return {model, separate_offsets};
}

// Offsets that differ take one more neuron than the parent has.
StartingModel inherited_model(const Config& config, const Model& parent,
                              const std::vector<int>& elements) {
  const Model model = adapt_model(parent, elements);
  const Architecture& architecture = model.architecture;
  const bool offsets_differ =
      std::ranges::count(model.offsets, model.offsets[0]) < architecture.types();
  if (architecture.neurons + (offsets_differ ? 1 : 0) > md_limit::neurons) {
    fail("as nep4 the model would have more than the {} neurons that GPUMD and NEP_CPU hold",
         md_limit::neurons);
  }
  if (const auto objection = architecture.md_objection()) {
    Place{config.options.finetune}.fail("{}", objection->text);
  }
  return {model, architecture.types() > 1 && architecture.neurons < md_limit::neurons};
}

}  // namespace

StartingModel choose_model(const World& world, const Config& config, const RunSettings& settings,
                           bool compositions_differ) {
  StartingModel start{};
  world.agree([&] {
    start = config.parent ? inherited_model(config, *config.parent, settings.architecture.elements)
                          : random_model(settings, compositions_differ);
  });
  if (compositions_differ && !start.separate_offsets) {
    log::warn("no neuron is free to carry an energy offset for each element, so they share one");
  }
  return start;
}

NeighbourCounts neighbour_counts(NeighbourCounts most, NeighbourCounts parent, double headroom) {
  NEP_ASSERT(most.radial <= md_limit::radial_neighbours);
  const auto scaled = [&](int count, int at_least) {
    return std::min(md_limit::radial_neighbours,
                    std::max({1, at_least, int(std::ceil(count * headroom))}));
  };
  return {scaled(most.radial, parent.radial), scaled(most.angular, parent.angular)};
}

std::vector<bool> find_unseen_pairs(const Architecture& architecture,
                                    const ShortestDistances& shortest,
                                    const std::optional<Model>& parent) {
  constexpr int most_listed = 40;
  const auto is_inherited = [&](int type) {
    return parent && parent->architecture.type_of(architecture.elements[type]) >= 0;
  };
  std::vector<bool> is_unseen;
  const int types = architecture.types();
  std::string names;
  int count = 0;
  for (int t = 0; t < types; ++t) {
    for (int u = 0; u < types; ++u) {
      const bool unseen =
          std::isinf(shortest.between(t, u)) && !(is_inherited(t) && is_inherited(u));
      is_unseen.push_back(unseen);
      if (unseen && t <= u && ++count <= most_listed) {
        names += " " + architecture.pair_name(t, u);
      }
    }
  }
  if (count > 0) {
    log::warn(
        "{} pairs of elements never meet in the training frames, and get shared coefficients. "
        "Do not trust MD in which they meet:{}{}",
        count, names, count > most_listed ? " and the others in element_pairs.tsv" : "");
  }
  return is_unseen;
}

std::vector<double> fitted_offsets(const World& world, const Device& device, const Config& config,
                                   const StartingModel& start, std::span<const Frame> training,
                                   const Survey& survey, const OffsetFit& fit) {
  std::vector<double> energies;
  if (config.parent) {
    ParentErrors errors = judge_parent(world, device, start.model, training, config.xyz_files(),
                                       element_set(config.parent->architecture.elements));
    check_units(errors);
    energies = std::move(errors.energy_residuals);
  } else {
    for (std::size_t i = 0; i < training.size(); ++i) {
      energies.push_back(training[i].energy - survey.zbl_energy[i]);
    }
  }
  std::vector<double> offsets = fit.solve_robustly(energies, start.separate_offsets);
  std::ranges::transform(start.model.offsets, offsets, offsets.begin(), std::plus());
  return offsets;
}

}  // namespace nep
