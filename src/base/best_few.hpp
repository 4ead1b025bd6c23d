#pragma once

#include <algorithm>
#include <vector>

namespace nep {

// The first `limit` items of a stream of any length, by their operator<.
template <class Item>
class BestFew {
 public:
  explicit BestFew(std::size_t limit) : limit_(limit) {}

  void add(const Item& item) {
    if (items_.size() == limit_) {
      if (!(item < items_.front())) {
        return;
      }
      std::pop_heap(items_.begin(), items_.end());
      items_.pop_back();
    }
    items_.push_back(item);
    std::push_heap(items_.begin(), items_.end());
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
    std::vector<Item> items = items_;
    std::sort_heap(items.begin(), items.end());
    return items;
  }

 private:
  std::size_t limit_;
  std::vector<Item> items_;  // a heap, with the last item on top
};

}  // namespace nep
