#include "apps/program.hpp"

#include <malloc.h>

#include <csignal>

#include "src/base/log.hpp"

namespace nep {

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
  try {
    check_launch(world, parsed.program);
    return body(world);
  } catch (const AgreedError& error) {
    log::write(log::Level::error, error.what());
    return EXIT_FAILURE;
  } catch (const std::bad_alloc&) {
    world.abort("out of memory");
  } catch (const std::exception& error) {
    world.abort(error.what());
  }
}

}  // namespace nep
