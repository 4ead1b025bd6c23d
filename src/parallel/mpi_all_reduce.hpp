#pragma once

#include "src/backend/all_reduce.hpp"
#include "src/parallel/world.hpp"

namespace nep {

// Sums in the host's memory.
class MpiAllReduce : public AllReduce {
 public:
  explicit MpiAllReduce(const World& world) : world_(world) {}

  int rank() const override { return world_.rank(); }
  int ranks() const override { return world_.size(); }
  void sum(std::span<double> values) override {
    const auto wait = world_.waiting_in("the gradient's all-reduce");
    world_.reduce(World::Reduce::sum, values);
  }
  void any(std::span<std::uint8_t> flags) override { world_.reduce_any(flags); }

 protected:
  const World& world() const { return world_; }

 private:
  const World& world_;
};

}  // namespace nep
