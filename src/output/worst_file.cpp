#include "src/output/worst_file.hpp"

#include <spdlog/fmt/compile.h>
#include <spdlog/fmt/fmt.h>

namespace nep {
namespace {

// A user's text as one field, which a spreadsheet takes neither for a formula nor for a quote.
std::string as_field(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' '; }, ' ');
  const std::size_t first = text.find_first_not_of(' ');
  const bool is_special = first != std::string::npos &&
                          std::string_view("=+-@\"").find(text[first]) != std::string::npos;
  return is_special ? "'" + text : text;
}

}  // namespace

std::string format_worst_file(const std::vector<FrameErrors>& frames) {
  std::string text =
      "frame\tline\tatoms\tscore\tenergy_error\tforce_rmse\tvirial_rmse\tconfig_type\n";
  for (const FrameErrors& frame : frames) {
    const auto rmse = [&](int kind) {
      return frame.of[kind].count > 0 ? float(frame.of[kind].rmse()) : NAN;
    };
    text +=
        fmt::format(FMT_COMPILE("{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n"), frame.id.number, frame.id.line,
                    frame.atoms, float(frame.score), rmse(target::energy), rmse(target::force),
                    rmse(target::virial), as_field(frame.config_type.data()));
  }
  return text;
}

}  // namespace nep
