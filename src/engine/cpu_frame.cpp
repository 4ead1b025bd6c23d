#include "src/engine/cpu_frame.hpp"

#include <algorithm>
#include <limits>

namespace nep::cpu {
namespace {

// How many neighbours of one type make moments cheaper than applying c to each pair. The costs
// count the operations on packs in one step.
int fewest_moment_pairs(const Shape& shape, Purpose purpose) {
  const double m = shape.harmonics();
  const double n = shape.angular.functions;
  const double k = shape.angular.basis;
  const double n_packs = packs_of(shape.angular.functions);
  const double k_packs = packs_of(shape.angular.basis);
  const double direct_pair = m * (5 * n_packs + 0.3 * n) + n_packs * (6 * k + 9);
  const double moment_pair = m * (2 * k_packs + 0.3 * k) + 8 * k_packs;
  const double segment = m * (4 * k * n_packs + n * k_packs) + 2 * moment_pair;
  if (purpose == Purpose::predict || direct_pair - moment_pair < 1) {
    return std::numeric_limits<int>::max();
  }
  return int(segment / (direct_pair - moment_pair)) + 1;
}

template <class Block>
Block unused_block(int spare_slot) {
  Block block{};
  std::ranges::fill(block.x, 1.F);
  std::ranges::fill(block.length, float(2 * max_cutoff));
  std::ranges::fill(block.other_slot, spare_slot);
  return block;
}

void set_lane(PairBlock& block, int lane, const PairGeometry<float>& pair, int other_slot) {
  block.x[lane] = pair.unit.x;
  block.y[lane] = pair.unit.y;
  block.z[lane] = pair.unit.z;
  block.length[lane] = pair.length;
  block.other_slot[lane] = other_slot;
}

std::vector<AtomGroup> group_atoms(const PreparedFrame& frame) {
  std::vector<AtomGroup> groups;
  for (int first = 0; first < frame.atoms();) {
    const auto& type = frame.local_type;
    const int end = int(std::ranges::upper_bound(type, type[first]) - type.begin());
    for (; first < end; first += groups.back().count) {
      groups.push_back({first, std::min(max_group_atoms, end - first), frame.type_of(first)});
    }
  }
  return groups;
}

}  // namespace

FrameView PackedFrame::view() {
  return {atoms(),         int(types.size()),    types.data(),          groups.data(),
          radial.data(),   angular.data(),       int(radial.size()),    first_segment.data(),
          segments.data(), radial_slopes.data(), radial_moments.data(), angular_moments.data()};
}

struct FramePacker::Layout {
  std::vector<int> first_segment{0};
  std::vector<Segment> segments;
  std::vector<int> next_lane;  // for each slot, counted through all the angular blocks
  int blocks = 0;
  int direct_blocks = 0;
  int moment_segments = 0;
};

FramePacker::FramePacker(const Architecture& architecture, Purpose purpose, const Kernels& kernels)
    : shape_(architecture.shape()),
      inverse_cutoffs_(cutoff_table(architecture)),
      fewest_moment_pairs_(fewest_moment_pairs(shape_, purpose)),
      kernels_(kernels) {
  for (PairCutoffs& cutoff : inverse_cutoffs_) {
    cutoff = {1 / cutoff.radial, 1 / cutoff.angular};
  }
}

std::size_t FramePacker::moment_floats() const {
  return std::size_t(padded(shape_.angular.basis)) * shape_.harmonics();
}

FramePacker::Layout FramePacker::lay_out(const PreparedFrame& frame) const {
  std::vector<int> counts(frame.slots());
  for (const Pair& pair : std::span(frame.pairs).first(frame.angular_pairs)) {
    ++counts[frame.slot(pair.i, pair.j)];
    ++counts[frame.slot(pair.j, pair.i)];
  }
  Layout layout;
  layout.next_lane.resize(counts.size());
  layout.first_segment.reserve(frame.atoms() + 1);
  layout.segments.reserve(frame.atoms());
  const int types = int(frame.types.size());
  for (int first = 0; first < frame.slots(); first += types) {
    int direct_pairs = 0;
    for (int slot = first; slot < first + types; ++slot) {
      if (counts[slot] < fewest_moment_pairs_) {
        layout.next_lane[slot] = layout.blocks * lanes + direct_pairs;
        direct_pairs += counts[slot];
      }
    }
    if (direct_pairs > 0) {
      layout.segments.push_back(
          {Segment::direct, layout.blocks, direct_pairs, layout.direct_blocks});
      layout.blocks += packs_of(direct_pairs);
      layout.direct_blocks += packs_of(direct_pairs);
    }
    for (int slot = first; slot < first + types; ++slot) {
      if (counts[slot] >= fewest_moment_pairs_) {
        layout.next_lane[slot] = layout.blocks * lanes;
        layout.segments.push_back(
            {frame.types[slot - first], layout.blocks, counts[slot], layout.moment_segments++});
        layout.blocks += packs_of(counts[slot]);
      }
    }
    layout.first_segment.push_back(int(layout.segments.size()));
  }
  return layout;
}

std::size_t FramePacker::bytes_of(const PreparedFrame& frame) const {
  const Layout layout = lay_out(frame);
  const std::size_t radial_blocks = packs_of(int(frame.pairs.size()));
  const std::size_t floats =
      (radial_blocks * lanes + frame.slots() + 1) * padded(shape_.radial.basis) +
      layout.moment_segments * moment_floats();
  return sizeof(PackedFrame) + floats * sizeof(float) + radial_blocks * sizeof(RadialBlock) +
         layout.blocks * sizeof(AngularBlock) + layout.segments.capacity() * sizeof(Segment) +
         frame.atoms() * (sizeof(ForceLabel) + sizeof(int));
}

// Returns the inverse cutoff of each lane.
std::vector<float> FramePacker::pack_radial(const PreparedFrame& frame, PackedFrame& packed) const {
  const int pairs = int(frame.pairs.size());
  const int blocks = packs_of(pairs);
  auto unused = unused_block<RadialBlock>(frame.slots());
  std::ranges::fill(unused.own_slot, frame.slots());
  packed.radial.reserve(blocks);
  std::vector<float> inverse_cutoffs(std::size_t(blocks) * lanes, 1.F);
  // Each lane takes its own eighth of the list, so that the lanes of a block add to other atoms.
  for (int b = 0; b < blocks; ++b) {
    RadialBlock& block = packed.radial.emplace_back(unused);
    for (int lane = 0, p = b; p < pairs; ++lane, p += blocks) {
      const Pair& pair = frame.pairs[p];
      set_lane(block, lane, pair_geometry(pair.d), frame.slot(pair.j, pair.i));
      block.own_slot[lane] = frame.slot(pair.i, pair.j);
      inverse_cutoffs[b * lanes + lane] =
          inverse_cutoffs_[frame.type_of(pair.i) * shape_.types + frame.type_of(pair.j)].radial;
    }
  }
  return inverse_cutoffs;
}

void FramePacker::pack_angular(const PreparedFrame& frame, Layout& layout,
                               PackedFrame& packed) const {
  auto unused = unused_block<AngularBlock>(frame.slots());
  std::ranges::fill(unused.inverse_cutoff, 1.F);
  std::ranges::fill(unused.type, frame.types[0]);
  packed.angular.assign(layout.blocks, unused);
  const auto add = [&](int centre, int other, const PairGeometry<float>& geometry) {
    const unsigned place = layout.next_lane[frame.slot(centre, other)]++;
    AngularBlock& block = packed.angular[place / lanes];
    const int lane = int(place % lanes);
    set_lane(block, lane, geometry, frame.slot(other, centre));
    block.type[lane] = frame.type_of(other);
    block.inverse_cutoff[lane] =
        inverse_cutoffs_[frame.type_of(centre) * shape_.types + frame.type_of(other)].angular;
  };
  for (const Pair& pair : std::span(frame.pairs).first(frame.angular_pairs)) {
    const PairGeometry<float> geometry = pair_geometry(pair.d);
    add(pair.i, pair.j, geometry);
    add(pair.j, pair.i, {geometry.unit * -1.F, geometry.length});
  }
}

PackedFrame FramePacker::pack(const PreparedFrame& frame) const {
  PackedFrame packed;
  packed.types = frame.types;
  packed.groups = group_atoms(frame);
  packed.label = frame.label;
  packed.force_labels = frame.force_labels;

  Layout layout = lay_out(frame);
  pack_angular(frame, layout, packed);
  packed.first_segment = std::move(layout.first_segment);
  packed.segments = std::move(layout.segments);
  packed.direct_blocks = layout.direct_blocks;
  for (const AtomGroup& group : packed.groups) {
    int blocks = 0;
    for (int i = packed.first_segment[group.first];
         i < packed.first_segment[group.first + group.count]; ++i) {
      blocks += packed.segments[i].type == Segment::direct ? packs_of(packed.segments[i].pairs) : 0;
    }
    packed.most_direct_blocks_in_a_group = std::max(packed.most_direct_blocks_in_a_group, blocks);
  }

  const std::vector<float> inverse_cutoffs = pack_radial(frame, packed);
  const std::size_t width = padded(shape_.radial.basis);
  packed.radial_slopes.grow_to(inverse_cutoffs.size() * width);
  packed.radial_moments.grow_to((packed.slots() + 1) * width);
  packed.angular_moments.grow_to(layout.moment_segments * moment_floats());
  kernels_.build_moments(shape_, packed.view(), inverse_cutoffs.data());
  return packed;
}

}  // namespace nep::cpu
