#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace nep {

// The first `limit` items of a stream of any length, by their operator<.
template <class Item>
class BestFew {
 public:
  explicit BestFew(std::size_t limit) : limit_(limit) {}

  void add(const Item& item) {
    if (items_.size() < limit_) {
      items_.push_back(item);
      if (items_.size() == limit_) {
        std::make_heap(items_.begin(), items_.end());
      }
    } else if (item < items_.front()) {
      std::pop_heap(items_.begin(), items_.end());
      items_.back() = item;
      std::push_heap(items_.begin(), items_.end());
    }
  }

  // Collective, for a World: every rank ends with the best of all.
  template <class Ranks>
  void join(const Ranks& world) {
    const std::vector<Item> all = world.gather_items(items_);
    items_.clear();
    for (const Item& item : all) {
      add(item);
    }
  }

  std::vector<Item> sorted() const {
    std::vector<std::reference_wrapper<const Item>> order(items_.begin(), items_.end());
    std::sort(order.begin(), order.end(), std::less<Item>());  // items may be large
    return {order.begin(), order.end()};
  }
  const std::vector<Item>& in_any_order() const { return items_; }

 private:
  std::size_t limit_;
  std::vector<Item> items_;  // once full, a heap with the last item on top
};

}  // namespace nep
