#pragma once

#include <omp.h>

#include <cstddef>
#include <exception>

namespace nep {

// Calls body(i) for i in [0, count) on OpenMP's threads. Rethrows the exception of the lowest i.
template <class Body>
void parallel_for(std::size_t count, Body body) {
  if (count < 2 || omp_get_max_threads() == 1) {  // even a team of one costs system calls
    for (std::size_t i = 0; i < count; ++i) {
      body(i);
    }
    return;
  }
  std::exception_ptr error;
  std::size_t error_index = count;
#pragma omp parallel for schedule(guided)
  for (std::size_t i = 0; i < count; ++i) {
    try {
      body(i);
    } catch (...) {
#pragma omp critical
      if (i < error_index) {
        error_index = i;
        error = std::current_exception();
      }
    }
  }
  if (error) {
    std::rethrow_exception(error);
  }
}

}  // namespace nep
