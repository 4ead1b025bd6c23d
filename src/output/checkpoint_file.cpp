#include "src/output/checkpoint_file.hpp"

#include "src/base/sealed_file.hpp"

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

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LossSums, squares, loss, energy_bias)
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
constexpr SealedFormat checkpoint_format{"checkpoint", 2};
}

std::string encode_checkpoint(const Checkpoint& checkpoint) {
  return checkpoint_format.seal(checkpoint);
}

Checkpoint decode_checkpoint(std::string_view bytes, std::string_view file) {
  return checkpoint_format.unseal<Checkpoint>(bytes, {file});
}

Checkpoint read_checkpoint(const std::filesystem::path& path) {
  return decode_checkpoint(read_bytes(path), path.native());
}

}  // namespace nep
