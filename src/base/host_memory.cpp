#include "src/base/host_memory.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <memory>
#include <string>

namespace nep {
namespace {

constexpr double unlimited = std::numeric_limits<double>::infinity();

// A batch system sets the limit on the job, some levels above the process's own group.
double lowest_limit(const std::filesystem::path& root, std::filesystem::path group,
                    const char* file) {
  double lowest = unlimited;
  for (;; group = group.parent_path()) {
    double limit = 0;
    if (std::ifstream(root / group.relative_path() / file) >> limit) {  // or else "max"
      lowest = std::min(lowest, limit);
    }
    if (!group.has_relative_path()) {
      return lowest;
    }
  }
}

}  // namespace

double available_host_memory() {
  double available = unlimited;
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (word == "MemAvailable:" && meminfo >> available) {
      available *= 1024;
    }
  }
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::string group = line.substr(line.find(':', line.find(':') + 1) + 1);
    if (line.starts_with("0::")) {
      available = std::min(available, lowest_limit("/sys/fs/cgroup", group, "memory.max"));
    } else if (line.find(":memory:") != std::string::npos) {
      available = std::min(available,
                           lowest_limit("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"));
    }
  }
  return available;
}

double address_space_left() {
  double left = unlimited;
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    rlimit limit{};
    double used_kilobytes = 0;
    if ((word == "VmSize:" || word == "VmData:") && status >> used_kilobytes &&
        getrlimit(word == "VmSize:" ? RLIMIT_AS : RLIMIT_DATA, &limit) == 0 &&
        limit.rlim_cur != RLIM_INFINITY) {
      left = std::min(left, double(limit.rlim_cur) - 1024 * used_kilobytes);
    }
  }
  return left;
}

void ask_for_huge_pages(void* start, std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t(2) << 20U;
  if (std::align(huge_page, huge_page, start, bytes) != nullptr) {
    madvise(start, bytes / huge_page * huge_page, MADV_HUGEPAGE);  // only advice, so it may fail
  }
}

double peak_process_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return double(usage.ru_maxrss) * 1024;
}

}  // namespace nep
