#include "src/parallel/world.hpp"

#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "src/base/text.hpp"

namespace nep {
namespace {

int to_count(std::size_t count) {
  if (count > std::size_t(std::numeric_limits<int>::max())) {
    throw std::length_error("a message between ranks exceeds 2^31 items");
  }
  return int(count);
}

std::vector<int> offsets_of(const std::vector<int>& counts) {
  std::vector<int> offsets{0};
  for (const int count : counts) {
    offsets.push_back(to_count(std::size_t(offsets.back()) + count));
  }
  return offsets;
}

MPI_Op operation_of(World::Reduce how) {
  return how == World::Reduce::sum ? MPI_SUM : how == World::Reduce::min ? MPI_MIN : MPI_MAX;
}

template <class Number>
void all_reduce(const World& world, std::span<Number> values, MPI_Datatype type, MPI_Op operation) {
  if (world.size() > 1) {
    const auto wait = world.waiting_in("an MPI all-reduce");
    MPI_Allreduce(MPI_IN_PLACE, values.data(), to_count(values.size()), type, operation,
                  MPI_COMM_WORLD);
  }
}

std::int64_t number_in_environment(const char* name) {
  const char* const text = std::getenv(name);
  return text != nullptr ? parse_integer(text).value_or(0) : 0;
}

// Whether this was typed into the shell of `srun --pty`, which passes its step's variables on to a
// command that is none of the step's tasks. Only that shell's session has a terminal, and the shell
// gives each command a process group of its own.
bool is_typed_in_a_slurm_shell() {
  if (std::getenv("SLURM_PTY_PORT") == nullptr || std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr ||
      getpgrp() == getsid(0)) {
    return false;
  }
  const int terminal = open("/dev/tty", O_RDONLY);
  return terminal >= 0 && close(terminal) == 0;
}

// Every launcher that MPI can work with sets one of these.
bool has_process_manager() {
  return std::ranges::any_of(std::array{"PMIX_RANK", "PMI_RANK", "PMI_FD", "OMPI_COMM_WORLD_SIZE"},
                             [](const char* name) { return std::getenv(name) != nullptr; });
}

}  // namespace

World::World() : launched_(has_process_manager() && !is_typed_in_a_slurm_shell()) {
  const auto wait = waiting_in("MPI's start");
  if (launched_) {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  hosts_ = gather(name.data());
  local_size_ = int(std::ranges::count(hosts_, hosts_[rank_]));
  watchdog_.identify(rank_, hosts_);
}

World::~World() {
  const auto wait = waiting_in("MPI's end");
  if (launched_) {
    MPI_Finalize();
  }
}

std::string World::library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);  // allowed before MPI_Init
  const std::string version = text.data();
  return version.substr(0, version.find_first_of(",\n"));
}

void World::agree(const std::function<void()>& work) const {
  constexpr auto no_error = std::numeric_limits<std::int64_t>::max();
  std::string message = watchdog_.complaint();
  std::int64_t order = message.empty() ? no_error : 0;
  try {
    work();
  } catch (const Error& error) {
    message = error.what();
    order = error.order();
  } catch (const std::filesystem::filesystem_error& error) {
    message = fmt::format("{}: {}", error.path1().string(), error.code().message());
    order = 0;
  }
  const auto wait = waiting_in("the check for errors on other ranks");
  const std::int64_t first = reduced(Reduce::min, order);
  if (first != no_error) {
    broadcast(message, int(reduced<std::int64_t>(Reduce::min, order == first ? rank_ : size_)));
    throw AgreedError(message);
  }
}

void World::on_root(const std::function<void()>& work) const {
  agree([&] {
    if (is_root()) {
      work();
    }
  });
}

void World::abort(const std::string& message) const {
  fmt::print(stderr, "error: rank {} on {}: {}\n", rank_, hosts_[rank_], message);
  if (size_ > 1) {
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  }
  std::_Exit(EXIT_FAILURE);
}

void World::reduce(Reduce how, std::span<double> values) const {
  all_reduce(*this, values, MPI_DOUBLE, operation_of(how));
}

void World::reduce(Reduce how, std::span<std::int64_t> values) const {
  all_reduce(*this, values, MPI_INT64_T, operation_of(how));
}

void World::reduce_any(std::span<std::uint8_t> flags) const {
  all_reduce(*this, flags, MPI_UINT8_T, MPI_BOR);
}

void World::keep_progressing() const {
  if (size_ > 1) {
    int has_message = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &has_message, MPI_STATUS_IGNORE);
  }
}

std::int64_t World::sum_before(std::int64_t value) const {
  const auto wait = waiting_in("an MPI scan");
  std::int64_t sum = 0;
  if (size_ > 1) {
    MPI_Exscan(&value, &sum, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  }
  return is_root() ? 0 : sum;  // the standard leaves rank 0's result undefined
}

void World::broadcast(std::string& bytes, int from) const {
  if (size_ == 1) {
    return;
  }
  const auto wait = waiting_in("an MPI broadcast");
  std::uint64_t size = bytes.size();
  MPI_Bcast(&size, 1, MPI_UINT64_T, from, MPI_COMM_WORLD);
  bytes.resize(size);
  MPI_Bcast(bytes.data(), to_count(size), MPI_BYTE, from, MPI_COMM_WORLD);
}

void World::gather_into(const void* items, std::size_t count, std::size_t item_bytes,
                        void* all) const {
  if (size_ == 1) {
    std::copy_n(static_cast<const char*>(items), count * item_bytes, static_cast<char*>(all));
    return;
  }
  const auto wait = waiting_in("an MPI all-gather");
  const int own = to_count(count);
  std::vector<int> counts(size_);
  MPI_Allgather(&own, 1, MPI_INT, counts.data(), 1, MPI_INT, MPI_COMM_WORLD);
  MPI_Datatype item = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(int(item_bytes), MPI_BYTE, &item);
  MPI_Type_commit(&item);
  MPI_Allgatherv(items, own, item, all, counts.data(), offsets_of(counts).data(), item,
                 MPI_COMM_WORLD);
  MPI_Type_free(&item);
}

std::vector<std::string> World::gather(const std::string& bytes) const {
  const std::vector<char> joined = gather_items(std::vector(bytes.begin(), bytes.end()));
  std::vector<std::string> parts;
  const char* next = joined.data();
  for (const std::size_t size : gather_items(std::vector{bytes.size()})) {
    parts.emplace_back(next, next + size);
    next += size;
  }
  return parts;
}

std::string World::exchange(const std::vector<std::string>& parcels) const {
  if (size_ == 1) {
    return parcels[0];
  }
  const auto wait = waiting_in("the exchange of frames");
  std::vector<int> sent_counts;
  std::string sent;
  for (const std::string& parcel : parcels) {
    sent_counts.push_back(to_count(parcel.size()));
    sent += parcel;
  }
  std::vector<int> counts(size_);
  MPI_Alltoall(sent_counts.data(), 1, MPI_INT, counts.data(), 1, MPI_INT, MPI_COMM_WORLD);
  const std::vector<int> offsets = offsets_of(counts);
  std::string received(offsets.back(), '\0');
  MPI_Alltoallv(sent.data(), sent_counts.data(), offsets_of(sent_counts).data(), MPI_BYTE,
                received.data(), counts.data(), offsets.data(), MPI_BYTE, MPI_COMM_WORLD);
  return received;
}

void check_launch(const World& world, const std::string& program) {
  world.agree([&] {
    if (world.size() > 1) {
      return;
    }
    if (const std::int64_t tasks = number_in_environment("SLURM_STEP_NUM_TASKS");
        tasks > 1 && std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr &&
        !is_typed_in_a_slurm_shell()) {
      fail(
          "srun started {} separate copies that cannot reach each other. Launch with\n"
          "  srun --mpi=pmix {} ...\nor set SLURM_MPI_TYPE=pmix.",
          tasks, program);
    }
    if (const std::int64_t copies = number_in_environment("WORLD_SIZE"); copies > 1) {
      fail(
          "WORLD_SIZE is {0}, as under torchrun, which starts separate copies. Launch with\n"
          "  mpirun -np {0} {1} ...",
          copies, program);
    }
  });
}

}  // namespace nep
