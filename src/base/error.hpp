#pragma once

#include <spdlog/fmt/fmt.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace nep {

// A fault that the user can mend. Its message is the whole report.
class Error : public std::runtime_error {
 public:
  // When several ranks fail at once, the error with the lowest `order` is the one reported.
  explicit Error(const std::string& message, std::int64_t order = 0)
      : std::runtime_error(message), order_(order) {}

  std::int64_t order() const { return order_; }

 private:
  std::int64_t order_;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> cause, Args&&... args) {
  throw Error(fmt::format(cause, std::forward<Args>(args)...));
}

// A place in an input file. Lines and frames count from 1; 0 leaves them out of the message.
struct Place {
  std::string_view file;
  std::int64_t line = 0;
  std::int64_t frame = 0;

  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> cause, Args&&... args) const {
    raise(fmt::format(cause, std::forward<Args>(args)...));
  }

  [[noreturn]] void raise(const std::string& cause) const {
    throw Error(fmt::format("{}: {}", text(), cause), line);
  }

  std::string text() const {
    return std::string(file) + (line > 0 ? fmt::format(":{}", line) : "") +
           (frame > 0 ? fmt::format(" (frame {})", frame) : "");
  }
};

}  // namespace nep
