#include "src/select/atom_shortlist.hpp"

#include <algorithm>
#include <numeric>

#include "src/base/bytes.hpp"

namespace nep {

void AtomShortlist::add(const Key& key, const float* descriptors) {
  if (key.priority >= least_priority_) {
    keys_.push_back(key);
    descriptors_.insert(descriptors_.end(), descriptors, descriptors + width_);
  }
  if (keys_.size() == 2 * limit_) {
    sorted();
    least_priority_ = keys_.back().priority;
  }
}

void AtomShortlist::pack(std::string& bytes) {
  const std::size_t count = sorted().cols();
  put_bytes(&count, 1, bytes);
  for (std::size_t i = 0; i < count; ++i) {
    put_bytes(&keys_[i], 1, bytes);
    put_bytes(&descriptors_[i * width_], width_, bytes);
  }
}

void AtomShortlist::unpack(std::string_view& bytes) {
  std::size_t count = 0;
  take_bytes(&count, 1, bytes);
  std::vector<float> descriptors(width_);
  for (Key key{}; count > 0; --count) {
    take_bytes(&key, 1, bytes);
    take_bytes(descriptors.data(), width_, bytes);
    add(key, descriptors.data());
  }
}

Eigen::Map<const Floats> AtomShortlist::sorted() {
  std::vector<std::size_t> order(keys_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, [&](std::size_t a, std::size_t b) { return keys_[a].precedes(keys_[b]); });
  order.resize(std::min(order.size(), limit_));

  std::vector<Key> keys(order.size());
  std::vector<float> descriptors(order.size() * width_);
  for (std::size_t i = 0; i < order.size(); ++i) {
    keys[i] = keys_[order[i]];
    std::copy_n(&descriptors_[order[i] * width_], width_, &descriptors[i * width_]);
  }
  keys_ = std::move(keys);
  descriptors_ = std::move(descriptors);
  return {descriptors_.data(), width_, std::ssize(keys_)};
}

}  // namespace nep
