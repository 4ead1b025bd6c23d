// libFuzzer's entry for the readers. NEP_FUZZ picks one: xyz, nep_in, nep_txt or checkpoint.
// A reader may return or throw Error; anything else is a finding.
#include <unistd.h>
#include <zlib.h>

#include <cstdlib>

#include "src/base/output_file.hpp"
#include "src/config/model_settings.hpp"
#include "src/config/setting_list.hpp"
#include "src/config/training_settings.hpp"
#include "src/data/neighbours.hpp"
#include "src/data/xyz_reader.hpp"
#include "src/model/nep_txt.hpp"
#include "src/output/checkpoint_file.hpp"

namespace {

using namespace nep;

void read(std::string_view kind, std::string_view bytes) {
  if (kind == "checkpoint") {  // with a right checksum, or the decoder would never be reached
    const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    const int version = bytes.find("batch_keyword") != std::string_view::npos ? 1 : 2;
    decode_checkpoint(fmt::format("nep_train checkpoint {} {:08x}\n{}", version, checksum, bytes),
                      "input");
    return;
  }
  static const std::string path = fmt::format("fuzz-input-{}", getpid());
  write_file(path, bytes);
  if (kind == "nep_txt") {
    read_nep_txt(path);
  } else if (kind == "nep_in") {
    const NepIn nep_in(path, {});
    const Request request = requested_training(nep_in);
    const Architecture architecture = requested_architecture(nep_in);
    unused_keywords(nep_in, request);
    list_settings(RunSettings{
        request, architecture, make_recipe(request, architecture, {100, 1000, 2}, {2}), {}});
  } else {
    XyzReader reader({path}, {});
    while (const std::optional<Frame> frame = reader.next()) {
      find_pairs(*frame, 4, path);
    }
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const char* const kind = std::getenv("NEP_FUZZ");
  try {
    read(kind != nullptr ? kind : "xyz", {data, size});
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
