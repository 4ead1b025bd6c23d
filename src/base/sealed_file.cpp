#include "src/base/sealed_file.hpp"

#include <zlib.h>

#include <cstring>
#include <fstream>
#include <sstream>

namespace nep {
namespace {

std::string first_line_for(const SealedFormat& format, std::string_view body) {
  const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size());
  return fmt::format("nep_train {} {} {:08x}\n", format.kind, format.version, checksum);
}

}  // namespace

std::string SealedFormat::seal(const nlohmann::json& content) const {
  std::string body;
  nlohmann::json::to_cbor(content, body);
  return first_line_for(*this, body) + body;
}

std::string_view SealedFormat::checked_body(std::string_view bytes, const Place& place) const {
  const std::string signature = fmt::format("nep_train {} ", kind);
  if (!bytes.starts_with(signature)) {
    place.fail("this is no {} of nep_train", kind);
  }
  if (!bytes.substr(signature.size()).starts_with(fmt::format("{} ", version))) {
    place.fail("the {} is not of format version {}, which this build reads", kind, version);
  }
  const std::string_view body = bytes.substr(bytes.find('\n') + 1);
  if (!bytes.starts_with(first_line_for(*this, body))) {
    place.fail("the {} is damaged: its checksum does not match", kind);
  }
  return body;
}

std::string read_bytes(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) {
    Place{path.native()}.fail("cannot open the file: {}", std::strerror(errno));
  }
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

}  // namespace nep
