#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace nep::cpu {

// Decaying averages reach subnormal numbers, which x86 handles a hundred times more slowly.
class SubnormalsAsZero {
#ifdef __x86_64__
 public:
  SubnormalsAsZero() { _mm_setcsr(saved_ | 0x8040U); }
  SubnormalsAsZero(const SubnormalsAsZero&) = delete;
  SubnormalsAsZero& operator=(const SubnormalsAsZero&) = delete;
  ~SubnormalsAsZero() { _mm_setcsr(saved_); }

 private:
  unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace nep::cpu
