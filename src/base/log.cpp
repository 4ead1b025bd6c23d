#include "src/base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

namespace nep::log {
namespace {

spdlog::logger plain_logger(spdlog::sink_ptr sink) {
  spdlog::logger logger("nep", std::move(sink));
  logger.set_pattern("%v");
  logger.flush_on(spdlog::level::info);
  logger.set_error_handler([](const std::string&) {});  // a full disk is reported by the outputs
  return logger;
}

// mpirun gives its ranks a terminal even when its own output goes to a file, so look at that.
bool writes_to_a_terminal() {
  if (isatty(STDOUT_FILENO) == 0 || std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr) {
    return isatty(STDOUT_FILENO) != 0;
  }
  std::error_code unknown;
  const std::string target =
      std::filesystem::read_symlink(fmt::format("/proc/{}/fd/1", getppid()), unknown);
  return target.starts_with("/dev/pts/") || target.starts_with("/dev/tty");
}

struct Log {
  spdlog::logger out = plain_logger(std::make_shared<spdlog::sinks::stdout_sink_st>());
  spdlog::logger err = plain_logger(std::make_shared<spdlog::sinks::stderr_sink_st>());
  std::optional<spdlog::logger> file;
  std::vector<std::string> waiting_for_file;
  bool on_terminal = writes_to_a_terminal();
  bool status_shown = false;
};

std::optional<Log>& the_log() {
  static std::optional<Log> log;
  return log;
}

void overwrite_line(const std::string& line) {
  fmt::print("\r{}\x1b[K", line);
  std::fflush(stdout);
}

}  // namespace

void start() { the_log().emplace(); }

void append_to(const std::filesystem::path& file) {
  if (auto& log = the_log()) {
    log->file = plain_logger(std::make_shared<spdlog::sinks::basic_file_sink_st>(file.string()));
    for (const std::string& line : std::exchange(log->waiting_for_file, {})) {
      log->file->info(line);
    }
  }
}

void write(Level level, const std::string& line) {
  auto& log = the_log();
  if (!log) {
    return;
  }
  if (std::exchange(log->status_shown, false)) {
    overwrite_line("");
  }
  const char* const label = level == Level::error ? "error: " : "warning: ";
  const std::string text = level == Level::info ? line : label + line;
  (level == Level::error ? log->err : log->out).info(text);
  if (log->file) {
    log->file->info(text);
  } else {
    log->waiting_for_file.push_back(text);
  }
}

void show_status(const std::string& line) {
  if (the_log() && the_log()->on_terminal) {
    overwrite_line(line);
    the_log()->status_shown = true;
  }
}

}  // namespace nep::log
