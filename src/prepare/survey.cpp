#include "src/prepare/survey.hpp"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "src/base/parallel.hpp"

namespace nep {
namespace {

struct Extremes {
  std::array<std::int64_t, 2> neighbours{};  // angular, radial
  ShortestDistances shortest;

  void count_neighbours(const PreparedFrame& frame) {
    std::vector<int> counts(frame.atoms());
    const std::array<std::size_t, 2> ends{frame.angular_pairs, frame.pairs.size()};
    for (std::size_t kind = 0, p = 0; kind < ends.size(); ++kind) {
      for (; p < ends[kind]; ++p) {
        ++counts[frame.pairs[p].i];
        ++counts[frame.pairs[p].j];
      }
      neighbours[kind] = std::max<std::int64_t>(neighbours[kind], std::ranges::max(counts));
    }
  }
};

}  // namespace

Survey survey_frames(const World& world, std::span<const Frame> frames, std::size_t training,
                     const FramePreparer& preparer, const Evaluator& evaluator, int types) {
  Survey survey{std::vector<double>(frames.size()),
                std::vector<std::size_t>(frames.size()),
                std::vector<Packing>(frames.size()),
                std::vector<FrameClues>(frames.size()),
                {},
                ShortestDistances(types)};
  std::vector<Extremes> by_thread(omp_get_max_threads(), {{}, survey.shortest});
  // A rank's frames are not in file order, so it must see them all to know its first fault.
  std::optional<Error> first_fault;
  parallel_for(frames.size(), [&](std::size_t i) {
    try {
      const PreparedFrame prepared =
          preparer(frames[i], Geometry::pairs, i < training ? md_pair_limits : PairLimits{});
      survey.zbl_energy[i] = prepared.fixed.energy;
      survey.cached_bytes[i] = evaluator.bytes_of(prepared);
      survey.packings[i] = packing_of(frames[i], prepared);
      survey.clues[i] = clues_of(frames[i], prepared);
      if (i < training) {
        Extremes& extremes = by_thread[omp_get_thread_num()];
        extremes.count_neighbours(prepared);
        extremes.shortest.add(prepared, prepared.pairs.size());
      }
    } catch (const Error& fault) {
#pragma omp critical
      if (!first_fault || fault.order() < first_fault->order()) {
        first_fault = fault;
      }
    }
  });
  world.agree([&] {
    if (first_fault) {
      throw Error(*first_fault);
    }
  });

  std::array<std::int64_t, 2> neighbours{};
  for (const Extremes& extremes : by_thread) {
    for (std::size_t kind = 0; kind < neighbours.size(); ++kind) {
      neighbours[kind] = std::max(neighbours[kind], extremes.neighbours[kind]);
    }
    survey.shortest.add(extremes.shortest);
  }
  world.reduce(World::Reduce::max, neighbours);
  world.reduce(World::Reduce::min, survey.shortest.squares());
  survey.most_neighbours = {int(neighbours[1]), int(neighbours[0])};
  return survey;
}

}  // namespace nep
