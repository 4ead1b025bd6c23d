// The container of checkpoints and active sets: a line `nep_train KIND VERSION CRC`, then CBOR.
#pragma once

#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>

#include "src/base/error.hpp"

// Long arrays are stored as raw bytes.
template <>
struct nlohmann::adl_serializer<std::vector<float>> {
  static void to_json(json& out, const std::vector<float>& values) {
    const auto* const bytes = reinterpret_cast<const std::uint8_t*>(values.data());
    out = json::binary(std::vector<std::uint8_t>(bytes, bytes + values.size() * sizeof(float)));
  }

  static void from_json(const json& in, std::vector<float>& values) {
    const auto& bytes = in.get_binary();
    values.resize(bytes.size() / sizeof(float));
    std::copy_n(bytes.data(), values.size() * sizeof(float),
                reinterpret_cast<std::uint8_t*>(values.data()));
  }
};

namespace nep {

struct SealedFormat {
  std::string_view kind;
  int version;

  std::string seal(const nlohmann::json& content) const;

  template <class Content>
  Content unseal(std::string_view bytes, const Place& place) const {
    try {
      return nlohmann::json::from_cbor(checked_body(bytes, place)).get<Content>();
    } catch (const nlohmann::json::exception& error) {
      place.fail("the {} is damaged: {}", kind, error.what());
    }
  }

  std::string_view checked_body(std::string_view bytes, const Place& place) const;
};

std::string read_bytes(const std::filesystem::path& path);

}  // namespace nep
