#include "src/train/survey.hpp"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "src/base/parallel.hpp"

namespace nep {
namespace {

struct Extremes {
  std::array<std::int64_t, 2> neighbours{};  // angular, radial
  std::vector<float> shortest_squared;

  void add(const PreparedFrame& frame, int types) {
    std::vector<int> counts(frame.atoms());
    const std::array<std::size_t, 2> ends{frame.angular_pairs, frame.pairs.size()};
    for (std::size_t kind = 0, p = 0; kind < ends.size(); ++kind) {
      for (; p < ends[kind]; ++p) {
        const Pair& pair = frame.pairs[p];
        ++counts[pair.i];
        ++counts[pair.j];
        float& shortest = shortest_squared[frame.type_of(pair.i) * types + frame.type_of(pair.j)];
        shortest = std::min(shortest, dot(pair.d, pair.d));
      }
      neighbours[kind] = std::max<std::int64_t>(neighbours[kind], std::ranges::max(counts));
    }
  }
};

}  // namespace

Survey survey_frames(const World& world, std::span<const Frame> frames, std::size_t training,
                     const FramePreparer& preparer, const Engine& engine, int types) {
  const std::size_t pairs = std::size_t(types) * types;
  Survey survey{std::vector<double>(frames.size()),
                std::vector<std::size_t>(frames.size()),
                {},
                std::vector<double>(pairs, INFINITY)};
  std::vector<Extremes> of_thread(omp_get_max_threads(), {{}, std::vector<float>(pairs, INFINITY)});
  // A rank's frames are not in file order, so it must see them all to know its first fault.
  std::optional<Error> first_fault;
  parallel_for(frames.size(), [&](std::size_t i) {
    try {
      const PreparedFrame prepared = preparer(frames[i], Geometry::pairs);
      survey.zbl_energy[i] = prepared.fixed.energy;
      survey.cached_bytes[i] = engine.bytes_of(prepared);
      if (i < training) {
        of_thread[omp_get_thread_num()].add(prepared, types);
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
  for (const Extremes& extremes : of_thread) {
    for (std::size_t kind = 0; kind < neighbours.size(); ++kind) {
      neighbours[kind] = std::max(neighbours[kind], extremes.neighbours[kind]);
    }
    for (std::size_t pair = 0; pair < pairs; ++pair) {
      const std::size_t reverse = pair % types * types + pair / types;
      const float squared =
          std::min(extremes.shortest_squared[pair], extremes.shortest_squared[reverse]);
      survey.shortest_distance[pair] =
          std::min<double>(survey.shortest_distance[pair], std::sqrt(squared));
    }
  }
  world.reduce(World::Reduce::max, neighbours);
  world.reduce(World::Reduce::min, survey.shortest_distance);
  survey.most_neighbours = {int(neighbours[1]), int(neighbours[0])};
  return survey;
}

}  // namespace nep
