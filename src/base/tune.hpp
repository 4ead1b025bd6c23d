#pragma once
#include <cstdlib>
namespace nep {
inline double tune(const char* name, double value) {
  const char* t = std::getenv(name);
  return t ? std::atof(t) : value;
}
}  // namespace nep
