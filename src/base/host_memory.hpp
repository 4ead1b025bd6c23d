#pragma once

namespace nep {

// Bytes that this node can give the job: its free memory, or a cgroup's limit if that is lower.
double available_host_memory();

double peak_process_memory();  // bytes

}  // namespace nep
