#pragma once

#include <cstddef>

namespace nep {

// Bytes that this node can give the job: its free memory, or a cgroup's limit if that is lower.
double available_host_memory();

// Bytes that this process may still map, under `ulimit -v` and `ulimit -d`.
double address_space_left();

double peak_process_memory();  // bytes

// For a large array that is about to be filled: its page faults would take longer than that.
void ask_for_huge_pages(void* start, std::size_t bytes);

}  // namespace nep
