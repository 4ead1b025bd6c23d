#include "src/train/checkpoint_file.hpp"

#include <nlohmann/json.hpp>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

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

template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& out, const std::optional<Value>& value) {
    out = value ? json(*value) : json();
  }

  static void from_json(const json& in, std::optional<Value>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<Value>());
  }
};

namespace nep {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LossSums, energy_squares, force_squares, virial_squares,
                                   stress_squares, energy_loss, force_loss, virial_loss,
                                   energy_bias)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Stall, best, epochs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ScheduleState, stage2_step, rate_factor, plateau, early_stop,
                                   stopped_early, recent_losses)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EpochRecord, loss, training_rmse, test_rmse)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainState, epochs, step_in_epoch, epoch_sums, schedule,
                                   parameters, optimizer, lowest_training_loss, best_loss,
                                   best_parameters, averaged_epochs, average_parameters)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Checkpoint, settings, global_batch, epochs, batch_keyword,
                                   finished, mean, scale, scaler, offsets, untrained_losses, state,
                                   last_good, rollbacks)

namespace {

constexpr std::string_view signature = "nep_train checkpoint ";
constexpr int format_version = 1;

std::string first_line_for(std::string_view body) {
  const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size());
  return fmt::format("{}{} {:08x}\n", signature, format_version, checksum);
}

}  // namespace

std::string encode_checkpoint(const Checkpoint& checkpoint) {
  std::string body;
  nlohmann::json::to_cbor(nlohmann::json(checkpoint), body);
  return first_line_for(body) + body;
}

Checkpoint decode_checkpoint(std::string_view bytes, std::string_view file) {
  const Place place{file};
  if (!bytes.starts_with(signature)) {
    place.fail("this is not a checkpoint of nep_train");
  }
  if (!bytes.substr(signature.size()).starts_with(fmt::format("{} ", format_version))) {
    place.fail("the checkpoint is not of format version {}, which this build reads",
               format_version);
  }
  const std::string_view body = bytes.substr(bytes.find('\n') + 1);
  if (!bytes.starts_with(first_line_for(body))) {
    place.fail("the checkpoint is damaged: its checksum does not match");
  }
  try {
    return nlohmann::json::from_cbor(body).get<Checkpoint>();
  } catch (const nlohmann::json::exception& error) {
    place.fail("the checkpoint is damaged: {}", error.what());
  }
}

Checkpoint read_checkpoint(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) {
    Place{path.native()}.fail("cannot open the file: {}", std::strerror(errno));
  }
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return decode_checkpoint(bytes.view(), path.native());
}

}  // namespace nep
