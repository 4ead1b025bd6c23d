// A block's threads, as fibers that run until they meet a barrier. Launches alternate between
// ascending and descending thread order, which exposes a missing barrier from either side.
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cuda_runtime.h>
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <vector>

dim3 threadIdx, blockIdx, blockDim, gridDim;  // NOLINT(readability-identifier-naming)

namespace nep::cuda {
alignas(16) double dynamic_shared[standin::max_shared_bytes / sizeof(double)];
}

namespace {

namespace context = boost::context;

constexpr unsigned warp_size = 32;
constexpr std::size_t stack_bytes = std::size_t(256) * 1024;

enum class State { ready, at_warp_barrier, at_block_barrier, finished };

// Fibers are kept for the whole process, and take one kernel thread after another.
class Thread {
 public:
  State state = State::finished;
  // What it brings to a warp's barrier, and what it takes away.
  unsigned mask = 0, source = 0;
  std::uint64_t offered = 0, received = 0;
  unsigned votes = 0;  // a bit for each lane that offered other than 0

  Thread() : stack_(context::protected_fixedsize_stack(stack_bytes).allocate()) {
    fiber_ =
        context::fiber(std::allocator_arg, context::preallocated(stack_.sp, stack_.size, stack_),
                       context::protected_fixedsize_stack(stack_bytes),
                       [this](context::fiber&& scheduler) { return loop(std::move(scheduler)); });
  }

  void start(const std::function<void()>& body) {
    body_ = &body;
    state = State::ready;
  }

  void resume() {
    void* saved = nullptr;
    __sanitizer_start_switch_fiber(&saved, static_cast<char*>(stack_.sp) - stack_.size,
                                   stack_.size);
    fiber_ = std::move(fiber_).resume();
    __sanitizer_finish_switch_fiber(saved, nullptr, nullptr);
  }

  void wait(State reason) {
    state = reason;
    void* saved = nullptr;
    __sanitizer_start_switch_fiber(&saved, scheduler_stack_, scheduler_bytes_);
    scheduler_ = std::move(scheduler_).resume();
    __sanitizer_finish_switch_fiber(saved, &scheduler_stack_, &scheduler_bytes_);
  }

 private:
  [[noreturn]] context::fiber loop(context::fiber&& scheduler) {
    scheduler_ = std::move(scheduler);
    __sanitizer_finish_switch_fiber(nullptr, &scheduler_stack_, &scheduler_bytes_);
    while (true) {
      (*body_)();
      wait(State::finished);
    }
  }

  context::stack_context stack_;
  context::fiber fiber_, scheduler_;
  const void* scheduler_stack_ = nullptr;
  std::size_t scheduler_bytes_ = 0;
  const std::function<void()>* body_ = nullptr;
};

std::vector<Thread*>& threads() {
  static auto* const all = new std::vector<Thread*>;  // never unwound
  return *all;
}

[[noreturn]] void report_divergence(const char* barrier) {
  std::fprintf(stderr, "CUDA stand-in: not all threads of block %u reached %s\n", blockIdx.x,
               barrier);
  std::abort();
}

// Lets the lanes of `mask` go on, if all of them wait with that mask.
void release(std::span<Thread* const> warp, unsigned mask) {
  unsigned votes = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    if ((mask >> lane & 1U) != 0) {
      if (warp[lane]->state != State::at_warp_barrier || warp[lane]->mask != mask) {
        return;
      }
      votes |= unsigned(warp[lane]->offered != 0) << lane;
    }
  }
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    if (Thread& thread = *warp[lane]; (mask >> lane & 1U) != 0) {
      thread.received = warp[thread.source]->offered;
      thread.votes = votes;
      thread.state = State::ready;
    }
  }
}

// Runs one warp until all of it is at a block's barrier or finished, and returns which.
State run_warp(unsigned first, bool descending) {
  const std::span<Thread* const> warp(threads().data() + first, warp_size);
  for (Thread* thread : warp) {
    thread->state = State::ready;
  }
  const auto is_ready = [](const Thread* thread) { return thread->state == State::ready; };
  while (std::ranges::any_of(warp, is_ready)) {
    for (unsigned i = 0; i < warp_size; ++i) {
      threadIdx.x = first + (descending ? warp_size - 1 - i : i);
      if (is_ready(threads()[threadIdx.x])) {
        threads()[threadIdx.x]->resume();
      }
    }
    for (const Thread* thread : warp) {
      if (thread->state == State::at_warp_barrier) {
        release(warp, thread->mask);
      }
    }
  }
  for (const Thread* thread : warp) {
    if (thread->state == State::at_warp_barrier || thread->state != warp[0]->state) {
      report_divergence("the same barrier as their warp, with the same mask");
    }
  }
  return warp[0]->state;
}

void run_block(const std::function<void()>& body, bool descending) {
  for (unsigned i = 0; i < blockDim.x; ++i) {
    threads()[i]->start(body);
  }
  const unsigned warps = blockDim.x / warp_size;
  for (unsigned finished = 0; finished < warps;) {
    for (unsigned i = 0; i < warps; ++i) {
      const unsigned warp = descending ? warps - 1 - i : i;
      finished += run_warp(warp * warp_size, descending) == State::finished ? 1 : 0;
    }
    if (finished > 0 && finished < warps) {
      report_divergence("__syncthreads()");
    }
  }
}

}  // namespace

void standin::run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
  // By the launch's number times the golden ratio, so that no cycle of kernels keeps one order.
  static std::uint32_t launches = 0;
  const bool descending = (++launches * 0x9E3779B9U) >> 31U != 0;
  gridDim = config.gridDim;
  blockDim = config.blockDim;
  if (blockDim.x % warp_size != 0) {
    report_divergence("a whole warp");
  }
  while (threads().size() < blockDim.x) {
    threads().push_back(new Thread);
  }
  auto& shared = nep::cuda::dynamic_shared;
  ASAN_POISON_MEMORY_REGION(shared, sizeof shared);
  ASAN_UNPOISON_MEMORY_REGION(shared, config.dynamicSmemBytes);
  for (unsigned i = 0; i < gridDim.x; ++i) {
    blockIdx.x = descending ? gridDim.x - 1 - i : i;
    std::memset(shared, 0xFF, config.dynamicSmemBytes);
    run_block(thread, descending);
  }
}

std::uint64_t standin::shuffle(unsigned mask, std::uint64_t bits, unsigned source) {
  if ((mask >> threadIdx.x % warp_size & mask >> source & 1U) == 0) {
    std::fprintf(stderr, "CUDA stand-in: the mask %08x lacks thread %u or its source, lane %u\n",
                 mask, threadIdx.x, source);
    std::abort();
  }
  Thread& own = *threads()[threadIdx.x];
  own.mask = mask;
  own.source = source;
  own.offered = bits;
  own.wait(State::at_warp_barrier);
  return own.received;
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
unsigned __ballot_sync(unsigned mask, int predicate) {
  standin::shuffle(mask, predicate != 0 ? 1 : 0, threadIdx.x % warp_size);
  return threads()[threadIdx.x]->votes;
}

void __syncthreads() { threads()[threadIdx.x]->wait(State::at_block_barrier); }
void __syncwarp(unsigned mask) { standin::shuffle(mask, 0, threadIdx.x % warp_size); }

// MPI's plugins leak, and fibers keep their frames on their own stacks.
extern "C" const char* __asan_default_options() {
  return "detect_leaks=0:detect_stack_use_after_return=0";
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
