#include "src/backend/cpu/cpu_frame.hpp"

#include <algorithm>

namespace nep::cpu {

// What packing needs of each atom, in one place.
struct AtomKeys {
  int first_slot, local_type, type;

  int slot_for(AtomKeys other) const { return first_slot + other.local_type; }
};

namespace {

template <class Block>
Block unused_block(int spare_slot) {
  Block block{};
  std::ranges::fill(block.x, float(2 * max_cutoff));
  std::ranges::fill(block.other_slot, spare_slot);
  if constexpr (std::is_base_of_v<RadialBlock, Block>) {
    std::ranges::fill(block.own_slot, spare_slot);
  }
  return block;
}

// Returns an inverse cutoff for each lane, which suits the unused ones.
template <class Block>
std::vector<float> reserve_blocks(std::vector<Block>& blocks, std::size_t count) {
  blocks.reserve(count);
  ask_for_huge_pages(blocks.data(), count * sizeof(Block));
  return std::vector<float>(count * lanes, 1.F);  // NOLINT(modernize-return-braced-init-list)
}

void set_lane(PairBlock& block, int lane, const Vec3<float>& d, int other_slot) {
  block.x[lane] = d.x;
  block.y[lane] = d.y;
  block.z[lane] = d.z;
  block.other_slot[lane] = other_slot;
}

}  // namespace

FrameView PackedFrame::view() {
  return {int(types.size()),      types.data(),          groups.data(),         radial.data(),
          angular.data(),         neighbours.data(),     int(radial.size()),    int(angular.size()),
          int(neighbours.size()), first_block.data(),    first_segment.data(),  segments.data(),
          radial_slopes.data(),   radial_moments.data(), angular_moments.data()};
}

struct FramePacker::Layout {
  std::vector<AtomKeys> keys;
  std::vector<Segment> segments;
  std::vector<int> segment_of;  // [slot]
  std::vector<int> first_segment{0}, first_block{0};
  std::vector<int> first_lane;  // of each segment, counted through all the blocks of neighbours
};

FramePacker::FramePacker(const Architecture& architecture, Purpose purpose, const Kernels& kernels)
    : shape_(architecture.shape()),
      inverse_cutoffs_(cutoff_table(architecture)),
      purpose_(purpose),
      kernels_(kernels) {
  for (PairCutoffs& cutoff : inverse_cutoffs_) {
    cutoff = {1 / cutoff.radial, 1 / cutoff.angular};
  }
}

FramePacker::Layout FramePacker::lay_out(const PreparedFrame& frame) const {
  const int types = int(frame.types.size());
  Layout layout;
  layout.keys.resize(frame.atoms());
  for (int atom = 0; atom < frame.atoms(); ++atom) {
    layout.keys[atom] = {atom * types, frame.local_type[atom], frame.type_of(atom)};
  }
  std::vector<int> counts(frame.slots());
  for (const Pair& pair : std::span(frame.pairs).first(frame.angular_pairs)) {
    ++counts[frame.slot(pair.i, pair.j)];
    ++counts[frame.slot(pair.j, pair.i)];
  }
  const std::size_t segments = counts.size() - std::ranges::count(counts, 0);
  layout.segments.reserve(segments);
  layout.first_lane.reserve(segments);
  layout.segment_of.resize(counts.size());
  layout.first_segment.reserve(frame.atoms() + 1);
  layout.first_block.reserve(frame.atoms() + 1);
  for (int first = 0; first < frame.slots(); first += types) {
    int lane = layout.first_block.back() * lanes;
    for (int slot = first; slot < first + types; ++slot) {
      if (counts[slot] > 0) {
        layout.segment_of[slot] = int(layout.segments.size());
        layout.segments.push_back({frame.types[slot - first], counts[slot]});
        layout.first_lane.push_back(lane);
        lane += counts[slot];
      }
    }
    layout.first_segment.push_back(int(layout.segments.size()));
    layout.first_block.push_back(purpose_ == Purpose::train ? packs_of(lane) : 0);
  }
  return layout;
}

std::size_t FramePacker::bytes_of(const PreparedFrame& frame) const {
  const Layout layout = lay_out(frame);
  const std::size_t radial_blocks = packs_of(int(frame.pairs.size()));
  const std::size_t floats =
      (radial_blocks * lanes + frame.slots() + 1) * padded(shape_.radial.basis) +
      (layout.segments.size() + 1) * segment_floats(shape_);
  return sizeof(PackedFrame) + floats * sizeof(float) + radial_blocks * sizeof(RadialBlock) +
         packs_of(int(frame.angular_pairs)) * sizeof(AngularBlock) +
         layout.first_block.back() * sizeof(NeighbourBlock) +
         layout.segments.size() * sizeof(Segment) +
         frame.atoms() * (sizeof(ForceLabel) + 2 * sizeof(int));
}

std::vector<float> FramePacker::pack_radial(const PreparedFrame& frame, const Layout& layout,
                                            PackedFrame& packed) const {
  const int pairs = int(frame.pairs.size());
  const int blocks = packs_of(pairs);
  const auto unused = unused_block<RadialBlock>(frame.slots());
  std::vector<float> inverse_cutoffs = reserve_blocks(packed.radial, blocks);
  // Each lane takes its own eighth of the list, so that the lanes of a block add to other atoms.
  for (int b = 0; b < blocks; ++b) {
    RadialBlock& block = packed.radial.emplace_back(unused);
    for (int lane = 0, p = b; p < pairs; ++lane, p += blocks) {
      const Pair& pair = frame.pairs[p];
      const AtomKeys i = layout.keys[pair.i];
      const AtomKeys j = layout.keys[pair.j];
      set_lane(block, lane, pair.d, j.slot_for(i));
      block.own_slot[lane] = i.slot_for(j);
      inverse_cutoffs[b * lanes + lane] = inverse_cutoffs_[i.type * shape_.types + j.type].radial;
    }
  }
  return inverse_cutoffs;
}

std::vector<float> FramePacker::pack_angular(const PreparedFrame& frame, const Layout& layout,
                                             PackedFrame& packed) const {
  const int pairs = int(frame.angular_pairs);
  auto unused = unused_block<AngularBlock>(frame.slots());
  std::ranges::fill(unused.own_segment, int(layout.segments.size()));
  std::ranges::fill(unused.other_segment, int(layout.segments.size()));
  std::vector<float> inverse_cutoffs = reserve_blocks(packed.angular, packs_of(pairs));
  // In the list's order, in which an atom's moments are still in the cache for its next pair.
  for (int p = 0; p < pairs;) {
    AngularBlock& block = packed.angular.emplace_back(unused);
    for (int lane = 0; lane < lanes && p < pairs; ++lane, ++p) {
      const Pair& pair = frame.pairs[p];
      const AtomKeys i = layout.keys[pair.i];
      const AtomKeys j = layout.keys[pair.j];
      set_lane(block, lane, pair.d, j.slot_for(i));
      block.own_slot[lane] = i.slot_for(j);
      block.own_segment[lane] = layout.segment_of[i.slot_for(j)];
      block.other_segment[lane] = layout.segment_of[j.slot_for(i)];
      inverse_cutoffs[p] = inverse_cutoffs_[i.type * shape_.types + j.type].angular;
    }
  }
  return inverse_cutoffs;
}

std::vector<float> FramePacker::pack_neighbours(const PreparedFrame& frame, const Layout& layout,
                                                PackedFrame& packed) const {
  const int blocks = layout.first_block.back();
  if (blocks == 0) {
    return {};
  }
  std::vector<float> inverse_cutoffs = reserve_blocks(packed.neighbours, blocks);
  packed.neighbours.assign(blocks, unused_block<NeighbourBlock>(frame.slots()));
  std::vector<int> next_lane = layout.first_lane;
  const auto add = [&](AtomKeys centre, AtomKeys other, const Vec3<float>& d) {
    const unsigned place = next_lane[layout.segment_of[centre.slot_for(other)]]++;
    set_lane(packed.neighbours[place / lanes], int(place % lanes), d, other.slot_for(centre));
    inverse_cutoffs[place] = inverse_cutoffs_[centre.type * shape_.types + other.type].angular;
  };
  for (const Pair& pair : std::span(frame.pairs).first(frame.angular_pairs)) {
    add(layout.keys[pair.i], layout.keys[pair.j], pair.d);
    add(layout.keys[pair.j], layout.keys[pair.i], pair.d * -1.F);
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
  const std::vector<float> radial_cutoffs = pack_radial(frame, layout, packed);
  const std::vector<float> angular_cutoffs = pack_angular(frame, layout, packed);
  const std::vector<float> neighbours_cutoffs = pack_neighbours(frame, layout, packed);
  packed.first_block = std::move(layout.first_block);
  packed.first_segment = std::move(layout.first_segment);
  packed.segments = std::move(layout.segments);
  for (int atom = 0; atom < frame.atoms(); ++atom) {
    packed.most_blocks_of_an_atom = std::max(
        packed.most_blocks_of_an_atom, packed.first_block[atom + 1] - packed.first_block[atom]);
  }

  const std::size_t width = padded(shape_.radial.basis);
  packed.radial_slopes.grow_to(radial_cutoffs.size() * width);
  packed.radial_moments.grow_to((packed.slots() + 1) * width);
  packed.angular_moments.grow_to((packed.segments.size() + 1) * segment_floats(shape_));
  kernels_.finish_frame(shape_, packed.view(),
                        {radial_cutoffs.data(), angular_cutoffs.data(), neighbours_cutoffs.data()});
  return packed;
}

}  // namespace nep::cpu
