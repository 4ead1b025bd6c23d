#pragma once

#include <cstddef>

namespace nep {

// Bytes that this node can give the job: its free memory, or a cgroup's limit if that is lower.
double available_host_memory();

double peak_process_memory();  // bytes

// For a large array that is about to be filled: its page faults would take longer than that.
void ask_for_huge_pages(void* start, std::size_t bytes);

}  // namespace nep
