// Prints one core's float32 peak in GFLOP/s. Compile it for the machine, with FMA contraction.
#include <algorithm>
#include <chrono>
#include <cstdio>

int main(int argc, char** /*argv*/) {
#ifdef __AVX512F__
  constexpr int lanes = 16;
#elif defined(__AVX__)
  constexpr int lanes = 8;
#else
  constexpr int lanes = 4;
#endif
  using Pack = float __attribute__((vector_size(lanes * sizeof(float))));
  constexpr int chains = 12;  // enough to hide the latency, and few enough for the registers
  constexpr int rounds = 10'000'000;

  const Pack factor = Pack{} + 0.5F / float(argc);  // unknown to the compiler
  double best = 0;
  for (int trial = 0; trial < 20; ++trial) {
    Pack sums[chains];
    for (int i = 0; i < chains; ++i) {
      sums[i] = factor * float(i + trial);
    }
    const auto start = std::chrono::steady_clock::now();
    for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
      for (Pack& sum : sums) {
        sum = sum * factor + factor;
      }
    }
    Pack total{};
#pragma GCC unroll 12
    for (const Pack& sum : sums) {
      total += sum;
    }
    [[maybe_unused]] const volatile Pack used = total;
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, 2e-9 * lanes * chains * rounds / time.count());
  }
  std::printf("%.1f\n", best);
}
