#include "src/analysis/peers.hpp"

#include <map>
#include <numeric>

#include "src/base/random.hpp"

namespace nep {
namespace {

constexpr std::size_t fewest_peers = 6;

// The same for all frames whose elements have the same shares.
std::uint64_t composition_hash(const Frame& frame) {
  std::array<int, element_count + 1> counts{};
  for (const int element : frame.elements) {
    ++counts[element];
  }
  const int units =
      std::max(1, std::accumulate(counts.begin(), counts.end(), 0, std::gcd<int, int>));
  Random hash{};
  for (int element = 1; element <= element_count; ++element) {
    if (counts[element] > 0) {
      hash.absorb(element);
      hash.absorb(counts[element] / units);
    }
  }
  return hash.next();
}

bool within_factor(double a, double b, double factor) { return a <= factor * b && b <= factor * a; }

// NaN counts as the lowest value.
template <class Items, class ValueOf>
double quantile_among(const Items& items, double share, ValueOf value_of) {
  std::vector<double> values;
  for (const auto* item : items) {
    const double value = value_of(*item);
    values.push_back(std::isnan(value) ? -HUGE_VAL : value);
  }
  const auto place = values.begin() + std::ptrdiff_t(share * double(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

}  // namespace

Peers::Peers(const World& world, std::span<const CheckedFrame> frames) : world_(world) {
  // A large set's groups are split, or one rank would get them all.
  constexpr std::int64_t largest_group = 20'000;
  const std::int64_t splits =
      1 + world.reduced(World::Reduce::sum, std::ssize(frames)) / largest_group;
  for (const auto& [frame, clues, sizes] : frames) {
    records_.push_back({.group = mix_bits(composition_hash(*frame) + frame->number % splits),
                        .id = {frame->number, frame->line},
                        .atoms = frame->atoms(),
                        .energy = frame->counts_energy() ? frame->energy / frame->atoms() : NAN,
                        .volume = frame->volume() / frame->atoms(),
                        .clues = clues,
                        .sizes = sizes});
  }
  records_ = world.exchange_items(
      records_, [&](const Record& record) { return int(record.group % world.size()); });
  std::ranges::sort(records_, {}, [](const Record& record) {
    return std::tuple(record.group, record.clues.repulsion, record.id.number);
  });
}

std::vector<const Peers::Record*> Peers::peers_of(std::size_t record) const {
  constexpr std::size_t reach = 8;
  const Record& own = records_[record];
  std::vector<const Record*> peers;
  for (std::size_t i = record - std::min(record, reach);
       i < std::min(records_.size(), record + reach + 1); ++i) {
    const Record& other = records_[i];
    // The factor of the repulsion is that of 6% in all distances.
    if (i != record && other.group == own.group &&
        within_factor(other.clues.repulsion, own.clues.repulsion, 1.6) &&
        within_factor(other.clues.neighbours, own.clues.neighbours, 1.4) &&
        within_factor(other.volume, own.volume, 1.25)) {
      peers.push_back(&other);
    }
  }
  return peers;
}

std::vector<Culprits::Culprit> Peers::outlying_energies() const {
  constexpr double least_distance = 0.5;  // eV/atom; more than like phases differ by
  std::vector<Culprits::Culprit> culprits;
  for (std::size_t i = 0; i < records_.size(); ++i) {
    const Record& own = records_[i];
    std::vector<const Record*> peers = peers_of(i);
    std::erase_if(peers, [](const Record* peer) { return std::isnan(peer->energy); });
    if (peers.size() < fewest_peers) {
      continue;
    }
    const double median = quantile_among(peers, 0.5, [](const Record& r) { return r.energy; });
    const auto distance = [&](const Record& r) { return std::abs(r.energy - median); };
    if (!(distance(own) > least_distance)) {
      continue;
    }
    // The work of the forces over half an angstrom, and of the pressure over a quarter of the
    // volume.
    const auto work = [](const Record& r) {
      return std::fmax(r.sizes.rms_force / 2, r.sizes.virial / 4);
    };
    if (distance(own) > std::max({8 * quantile_among(peers, 0.75, distance), work(own),
                                  quantile_among(peers, 0.5, work)})) {
      culprits.push_back({own.id, distance(own)});
    }
  }
  return culprits;
}

Culprits Peers::negated_forces() const {
  const auto cosine = [](const Record& r) { return r.clues.force_cosine; };
  const auto size = [](const Record& r) { return r.sizes.rms_force; };
  Culprits culprits;
  for (std::size_t i = 0; i < records_.size(); ++i) {
    const Record& own = records_[i];
    if (own.atoms <= largest_cluster || !(cosine(own) < -0.5)) {
      continue;
    }
    // Weak forces, as along a soft mode, come from what the repulsion leaves out.
    const std::vector<const Record*> peers = peers_of(i);
    if (peers.size() >= fewest_peers && quantile_among(peers, 0.2, cosine) > 0.5 &&
        size(own) > 0.6 * quantile_among(peers, 0.5, size)) {
      culprits.add({own.id, -cosine(own)});
    }
  }
  return culprits;
}

std::vector<std::int64_t> Peers::series_from(std::vector<const Record*> group) {
  // Equal volumes are shuffled, or a trajectory's frames would hardly differ from the next.
  std::ranges::sort(group, {}, [](const Record* record) {
    return std::pair(record->volume, mix_bits(record->id.number));
  });
  const std::size_t wanted = std::clamp(3000 / group[group.size() / 2]->atoms, 20, 48);
  const std::size_t count = std::min(group.size(), wanted);
  std::vector<std::int64_t> numbers;
  for (const Record* record : std::span(group).subspan((group.size() - count) / 2, count)) {
    numbers.push_back(record->id.number);
  }
  return numbers;
}

std::vector<std::vector<std::int64_t>> Peers::typical_series() const {
  constexpr int most_frame_atoms = 600;
  constexpr std::size_t most_series = 4;
  std::map<std::uint64_t, std::vector<const Record*>> groups;
  for (const Record& record : records_) {
    // Forces that vanish by symmetry tell nothing.
    if (record.atoms > largest_cluster && record.atoms <= most_frame_atoms &&
        record.sizes.rms_force > 1e-3) {
      groups[record.group].push_back(&record);
    }
  }
  struct GroupSize {
    std::size_t frames;
    std::uint64_t group;

    bool operator<(const GroupSize& other) const {
      return std::pair(other.frames, group) < std::pair(frames, other.group);
    }
  };
  BestFew<GroupSize> largest(most_series);
  for (const auto& [group, members] : groups) {
    largest.add({members.size(), group});
  }
  largest.join(world_);

  std::vector<std::vector<std::int64_t>> series;
  for (const GroupSize& size : largest.sorted()) {
    const auto own = groups.find(size.group);
    series.push_back(world_.gather_items(own != groups.end() ? series_from(own->second)
                                                             : std::vector<std::int64_t>()));
  }
  return series;
}

}  // namespace nep
