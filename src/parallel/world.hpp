#pragma once

#include <concepts>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "src/base/bytes.hpp"
#include "src/base/error.hpp"
#include "src/parallel/watchdog.hpp"

namespace nep {

// An error that every rank has thrown, so that they can all leave in good order.
class AgreedError : public Error {
 public:
  using Error::Error;
};

// Converts to a double, and to nothing else.
struct OnlyDouble {
  template <std::same_as<double> Number>
  operator Number() const;  // NOLINT(google-explicit-constructor)
};

// Whether an aggregate is doubles from end to end, in its nested aggregates and arrays too.
template <class Aggregate, std::size_t... I>
constexpr bool holds_only_doubles(std::index_sequence<I...> /*doubles*/) {
  return requires { Aggregate{(void(I), OnlyDouble{})...}; };
}

// The ranks of this job. It starts and ends MPI, so a process has one. All its operations are
// collective, and are under the watchdog's time-out. Without a launcher there is one rank, and MPI
// is not started: that would take a third of a second, and abort in an srun step without PMIx.
class World {
 public:
  World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_root() const { return rank_ == 0; }
  // Of the ranks with this rank's host name.
  int local_size() const { return local_size_; }
  const std::string& host(int rank) const { return hosts_[rank]; }
  static std::string library_version();

  // Names the waits inside its scope in a time-out's message.
  Watchdog::Wait waiting_in(const char* operation) const { return {watchdog_, operation}; }
  void use_folder(const std::filesystem::path& folder) const { watchdog_.use_folder(folder); }

  // Runs `work`, which must not communicate. If it throws anywhere, all ranks throw AgreedError.
  void agree(const std::function<void()>& work) const;
  void on_root(const std::function<void()>& work) const;
  // For a fault that only this rank knows of.
  [[noreturn]] void abort(const std::string& message) const;

  enum class Reduce { sum, min, max };
  void reduce(Reduce how, std::span<double> values) const;
  void reduce(Reduce how, std::span<std::int64_t> values) const;
  void reduce_any(std::span<std::uint8_t> flags) const;
  template <class Number>
  Number reduced(Reduce how, Number value) const {
    reduce(how, std::span(&value, 1));
    return value;
  }
  template <class Doubles>
  Doubles sum_of(Doubles values) const {
    constexpr std::size_t count = sizeof values / sizeof(double);
    static_assert(holds_only_doubles<Doubles>(std::make_index_sequence<count>()));
    reduce(Reduce::sum, {reinterpret_cast<double*>(&values), count});
    return values;
  }
  // The sum over the ranks before this one.
  std::int64_t sum_before(std::int64_t value) const;

  // For loops that wait on something else. Not collective.
  void keep_progressing() const;

  void broadcast(std::string& bytes, int from = 0) const;
  std::vector<std::string> gather(const std::string& bytes) const;
  // Every rank's items, in rank order.
  template <class Item>
  std::vector<Item> gather_items(const std::vector<Item>& items) const {
    static_assert(std::is_trivially_copyable_v<Item>);
    std::vector<Item> all(reduced(Reduce::sum, std::int64_t(items.size())));
    gather_into(items.data(), items.size(), sizeof(Item), all.data());
    return all;
  }
  // Sends parcels[r] to rank r. Returns what arrived, joined in rank order.
  std::string exchange(const std::vector<std::string>& parcels) const;

  // Sends each item to the rank `owner_of(item)`, and returns those that arrive.
  template <class Item, class OwnerOf>
  std::vector<Item> exchange_items(const std::vector<Item>& items, OwnerOf owner_of) const {
    std::vector<std::string> parcels(size_);
    for (const Item& item : items) {
      put_bytes(&item, 1, parcels[owner_of(item)]);
    }
    const std::string received = exchange(parcels);
    std::vector<Item> arrived(received.size() / sizeof(Item));
    std::string_view bytes = received;
    take_bytes(arrived.data(), arrived.size(), bytes);
    return arrived;
  }

 private:
  void gather_into(const void* items, std::size_t count, std::size_t item_bytes, void* all) const;

  mutable Watchdog watchdog_;
  bool launched_;
  int rank_ = 0, size_ = 1;
  int local_size_ = 0;
  std::vector<std::string> hosts_;
};

// Stops a job that was launched in a way that would give wrong results.
void check_launch(const World& world, const std::string& program);

}  // namespace nep
