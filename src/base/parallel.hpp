#pragma once

#include <cstddef>
#include <exception>

namespace nep {

// Calls body(i) for i in [0, count) on OpenMP's threads. Rethrows the exception of the lowest i.
template <class Body>
void parallel_for(std::size_t count, Body body) {
  std::exception_ptr error;
  std::size_t error_index = count;
#pragma omp parallel for schedule(guided) if (count > 1)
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
