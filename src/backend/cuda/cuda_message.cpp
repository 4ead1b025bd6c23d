#include "src/backend/cuda/cuda_message.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace nep::cuda {
namespace {

constexpr int word_bits = 64;
// A bit for each type.
using TypeSet = std::array<std::uint64_t, max_types / word_bits>;

// [step][t]: the types that share a frame with t, on any rank.
std::vector<TypeSet> find_partners(const CudaEvaluator& evaluator, AllReduce& ranks,
                                   std::span<const Step> steps, int types) {
  std::vector<TypeSet> partners(steps.size() * types);
  std::vector<std::span<const int>> by_frame;
  for (std::size_t step = 0; step < steps.size(); ++step) {
    // A loop of its own lets the cache misses of the scattered frames overlap.
    by_frame.clear();
    for (const int frame : steps[step].frames) {
      __builtin_prefetch(by_frame.emplace_back(evaluator.types_of(frame)).data());
    }
    for (const std::span<const int> present : by_frame) {
      TypeSet set{};
      for (const unsigned u : present) {
        for (std::size_t word = 0; word < set.size(); ++word) {
          set[word] |= std::uint64_t(u / word_bits == word) << (u % word_bits);
        }
      }
      for (const int t : present) {
        TypeSet& by_type = partners[step * types + t];
        std::ranges::transform(by_type, set, by_type.begin(), std::bit_or());
      }
    }
  }
  ranks.any({reinterpret_cast<std::uint8_t*>(partners.data()), partners.size() * sizeof(TypeSet)});
  return partners;
}

int count_of(const TypeSet& set) {
  int count = 0;
  for (const std::uint64_t word : set) {
    count += std::popcount(word);
  }
  return count;
}

}  // namespace

GradientMessage::GradientMessage(CudaEvaluator& evaluator, AllReduce& ranks)
    : evaluator_(evaluator), ranks_(ranks), queue_(evaluator.queue()), view_{} {
  const Context& context = evaluator.context();
  view_.shape = context.model.shape;
  view_.rank = ranks.rank();
  view_.ranks = ranks.ranks();
  view_.work = context.work;
  view_.fixed_sums = context.fixed_sums;
}

// A graph fixes the message's size, so that is the most that any step has needed so far.
bool GradientMessage::plan(std::span<const Step> steps) {
  const int types = view_.shape.types;
  const std::vector<TypeSet> partners = find_partners(evaluator_, ranks_, steps, types);
  const int items_before = view_.networks + view_.pairs;
  for (std::size_t step = 0; step < steps.size(); ++step) {
    int networks = 0;
    int pairs = 0;
    for (const TypeSet& set : std::span(partners).subspan(step * types, types)) {
      networks += count_of(set) > 0 ? 1 : 0;
      pairs += count_of(set);
    }
    view_.networks = std::max(view_.networks, networks);
    view_.pairs = std::max(view_.pairs, pairs);
  }

  const int items = view_.networks + view_.pairs;
  std::vector<std::uint16_t> contents(steps.size() * items, no_pair);
  for (std::size_t step = 0; step < steps.size(); ++step) {
    std::uint16_t* network = contents.data() + step * items;
    std::uint16_t* pair = network + view_.networks;
    for (int t = 0; t < types; ++t) {
      const TypeSet& set = partners[step * types + t];
      if (set != TypeSet{}) {
        *network++ = std::uint16_t(t * types + t);
      }
      for (int word = 0; word < std::ssize(set); ++word) {
        for (std::uint64_t bits = set[word]; bits != 0; bits &= bits - 1) {
          *pair++ = std::uint16_t(t * types + word * word_bits + std::countr_zero(bits));
        }
      }
    }
  }

  constexpr int alignment = 16;  // values; NCCL is fastest on shares of whole 16 bytes
  const std::size_t capacity_before = contents_.capacity();
  view_.contents = contents_.upload(contents, queue_.stream());
  view_.share = (view_.values() / (view_.ranks * alignment) + 1) * alignment;
  const std::size_t values = std::size_t(view_.ranks) * view_.share;
  view_.sums = sums_.reserve(values, queue_.stream());
  view_.short_sums = short_sums_.reserve(values * short_sum_bytes, queue_.stream());
  return items != items_before || contents_.capacity() != capacity_before;
}

void GradientMessage::enqueue() {
  queue_.queued(pack_message(queue_.stream(), view_), "pack_message");
  enqueue_sum();
  queue_.queued(shorten_share(queue_.stream(), view_), "shorten_share");
  enqueue_gather();
  queue_.queued(unpack_message(queue_.stream(), view_), "unpack_message");
}

void GradientMessage::enqueue_rehearsal() {
  enqueue_sum();
  enqueue_gather();
}

void GradientMessage::enqueue_sum() {
  ranks_.enqueue_sum_of_share({view_.sums, std::size_t(view_.ranks) * view_.share},
                              queue_.stream());
  queue_.queued(cudaSuccess, "reduce_scatter");
}

void GradientMessage::enqueue_gather() {
  ranks_.enqueue_gather(
      {view_.short_sums, std::size_t(view_.ranks) * view_.share * short_sum_bytes},
      queue_.stream());
  queue_.queued(cudaSuccess, "all_gather");
}

}  // namespace nep::cuda
