#include "apps/program.hpp"

#include <malloc.h>

#include <csignal>
#include <exception>

#include "src/base/log.hpp"

namespace nep {
namespace {

[[noreturn]] void abort_for(const std::exception_ptr& fault, const World& world) {
  try {
    if (fault) {
      std::rethrow_exception(fault);
    }
  } catch (const std::bad_alloc&) {
    world.abort("out of memory");
  } catch (const std::exception& error) {
    world.abort(error.what());
  }
  world.abort("the program was terminated by an internal error");
}

// While it lives, an exception that nothing catches ends the job from where it was thrown.
class AbortOnUncaught {
 public:
  explicit AbortOnUncaught(const World& world) {
    static const World* present = nullptr;
    present = &world;
    earlier_ = std::set_terminate([] { abort_for(std::current_exception(), *present); });
  }
  AbortOnUncaught(const AbortOnUncaught&) = delete;
  AbortOnUncaught& operator=(const AbortOnUncaught&) = delete;
  ~AbortOnUncaught() { std::set_terminate(earlier_); }

 private:
  std::terminate_handler earlier_;
};

}  // namespace

int run_program(const Parsed& parsed, const std::function<int(const World&)>& body) {
  constexpr int usage_status = 2;
  if (parsed.answered) {
    return *parsed.answered;
  }
  std::signal(SIGXFSZ, SIG_IGN);  // a file past the size limit then fails like one on a full disk

  // Frames come and go by the thousand; this keeps their memory from going back to the system.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);

  const World world;
  if (world.is_root()) {
    log::start();
  }
  if (!parsed.usage_error.empty()) {
    log::write(log::Level::error, parsed.usage_error + ". --help lists the options.");
    return usage_status;
  }
  const auto run = [&] {
    try {
      check_launch(world, parsed.program);
      return body(world);
    } catch (const AgreedError& error) {
      log::write(log::Level::error, error.what());
      return EXIT_FAILURE;
    }
  };
  if (world.size() > 1) {
    // One rank's fault must not unwind the stack: the destructors of NCCL's and CUDA's resources
    // wait for ranks that know nothing of it.
    const AbortOnUncaught guard(world);
    return run();
  }
  try {
    return run();
  } catch (const std::exception&) {
    abort_for(std::current_exception(), world);
  }
}

}  // namespace nep
