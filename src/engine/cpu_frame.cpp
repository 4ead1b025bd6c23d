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
  std::ranges::fill(block.x, float(2 * max_cutoff));
  std::ranges::fill(block.other_slot, spare_slot);
  return block;
}

void set_lane(PairBlock& block, int lane, const Vec3<float>& d, int other_slot) {
  block.x[lane] = d.x;
  block.y[lane] = d.y;
  block.z[lane] = d.z;
  block.other_slot[lane] = other_slot;
}

// What packing needs of each atom, in one place.
struct AtomKeys {
  int first_slot, local_type, type;
};

std::vector<AtomKeys> keys_of(const PreparedFrame& frame) {
  std::vector<AtomKeys> keys(frame.atoms());
  for (int atom = 0; atom < frame.atoms(); ++atom) {
    keys[atom] = {atom * int(frame.types.size()), frame.local_type[atom], frame.type_of(atom)};
  }
  return keys;
}

}  // namespace

FrameView PackedFrame::view() {
  return {atoms(),
          int(types.size()),
          types.data(),
          groups.data(),
          radial.data(),
          angular.data(),
          int(radial.size()),
          int(angular.size()),
          first_segment.data(),
          segments.data(),
          radial_slopes.data(),
          radial_moments.data(),
          angular_moments.data()};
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

std::vector<float> FramePacker::pack_radial(const PreparedFrame& frame, PackedFrame& packed) const {
  const int pairs = int(frame.pairs.size());
  const int blocks = packs_of(pairs);
  auto unused = unused_block<RadialBlock>(frame.slots());
  std::ranges::fill(unused.own_slot, frame.slots());
  packed.radial.reserve(blocks);
  ask_for_huge_pages(packed.radial.data(), blocks * sizeof(RadialBlock));
  std::vector<float> inverse_cutoffs(std::size_t(blocks) * lanes, 1.F);
  const std::vector<AtomKeys> keys = keys_of(frame);
  // Each lane takes its own eighth of the list, so that the lanes of a block add to other atoms.
  for (int b = 0; b < blocks; ++b) {
    RadialBlock& block = packed.radial.emplace_back(unused);
    for (int lane = 0, p = b; p < pairs; ++lane, p += blocks) {
      const Pair& pair = frame.pairs[p];
      const AtomKeys i = keys[pair.i];
      const AtomKeys j = keys[pair.j];
      set_lane(block, lane, pair.d, j.first_slot + i.local_type);
      block.own_slot[lane] = i.first_slot + j.local_type;
      inverse_cutoffs[b * lanes + lane] = inverse_cutoffs_[i.type * shape_.types + j.type].radial;
    }
  }
  return inverse_cutoffs;
}

std::vector<float> FramePacker::pack_angular(const PreparedFrame& frame, Layout& layout,
                                             PackedFrame& packed) const {
  auto unused = unused_block<AngularBlock>(frame.slots());
  std::ranges::fill(unused.type, frame.types[0]);
  packed.angular.reserve(layout.blocks);
  ask_for_huge_pages(packed.angular.data(), layout.blocks * sizeof(AngularBlock));
  packed.angular.assign(layout.blocks, unused);
  std::vector<float> inverse_cutoffs(packed.angular.size() * lanes, 1.F);
  const auto add = [&](AtomKeys centre, AtomKeys other, const Vec3<float>& d) {
    const unsigned place = layout.next_lane[centre.first_slot + other.local_type]++;
    AngularBlock& block = packed.angular[place / lanes];
    const int lane = int(place % lanes);
    set_lane(block, lane, d, other.first_slot + centre.local_type);
    block.type[lane] = other.type;
    inverse_cutoffs[place] = inverse_cutoffs_[centre.type * shape_.types + other.type].angular;
  };
  const std::vector<AtomKeys> keys = keys_of(frame);
  for (const Pair& pair : std::span(frame.pairs).first(frame.angular_pairs)) {
    add(keys[pair.i], keys[pair.j], pair.d);
    add(keys[pair.j], keys[pair.i], pair.d * -1.F);
  }
  return inverse_cutoffs;
}

PackedFrame FramePacker::pack(const PreparedFrame& frame) const {
  PackedFrame packed;
  packed.types = frame.types;
  frame.for_each_run(max_group_atoms, [&](int first, int count, int type) {
    packed.groups.push_back({first, count, type});
  });
  packed.label = frame.label;
  packed.force_labels = frame.force_labels;

  Layout layout = lay_out(frame);
  const std::vector<float> inverse_angular = pack_angular(frame, layout, packed);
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

  const std::vector<float> inverse_radial = pack_radial(frame, packed);
  const std::size_t width = padded(shape_.radial.basis);
  packed.radial_slopes.grow_to(inverse_radial.size() * width);
  packed.radial_moments.grow_to((packed.slots() + 1) * width);
  packed.angular_moments.grow_to(layout.moment_segments * moment_floats());
  kernels_.finish_frame(shape_, packed.view(), inverse_radial.data(), inverse_angular.data());
  return packed;
}

}  // namespace nep::cpu
