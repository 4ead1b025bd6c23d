#include "src/output/checkpoint_file.hpp"

#include "src/base/sealed_file.hpp"
#include "src/output/checkpoint_version_1.hpp"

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

NLOHMANN_JSON_SERIALIZE_ENUM(Dialect, {{Dialect::torchnep, "torchnep"},
                                       {Dialect::gpumd, "gpumd"},
                                       {Dialect::gnep, "gnep"},
                                       {Dialect::neppo, "neppo"}})
NLOHMANN_JSON_SERIALIZE_ENUM(UpdateRule, {{UpdateRule::soap, "soap"}, {UpdateRule::adamw, "adamw"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Scheduler, {{Scheduler::linear, "linear"},
                                         {Scheduler::cosine, "cosine"},
                                         {Scheduler::plateau, "plateau"},
                                         {Scheduler::step, "step"}})
NLOHMANN_JSON_SERIALIZE_ENUM(BatchMeaning, {{BatchMeaning::frames_per_rank, "frames_per_rank"},
                                            {BatchMeaning::frames_in_all, "frames_in_all"},
                                            {BatchMeaning::nothing, "nothing"}})

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CosineRestarts, warm_up_epochs, period, growth, decay)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ErrorLimits, follow_the_run, fixed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StageRequest, rate, end_rate, weights, shear, weight_decay,
                                   patience, factor, first_epoch, first_share)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SizesGiven, cutoff, n_max, basis_size, l_max, neuron, zbl)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, dialect, sizes, neighbour_headroom, imports_scaler,
                                   optimizer, batch, batch_meaning, epochs, seed, scheduler, stages,
                                   forces_first, restarts, stop_rate, max_gradient_norm, early_stop,
                                   weights_are_on_rmse, error_limits, element_weights, force_delta,
                                   average, fine_tuning, freeze_descriptor)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Cutoff, radial, angular)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Expansion, functions, basis)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Zbl, inner, outer, typewise_factor, table)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Architecture, elements, cutoffs, radial, angular, l_max, extras,
                                   neurons, zbl)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Stage, first_epoch, moves_with_epochs, rate, end_rate,
                                   first_weights, last_weights, shear, weight_decay, patience,
                                   factor)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recipe, optimizer, types_share_steps, global_batch, epochs, seed,
                                   scheduler, stages, stop_rate, restarts, early_stop,
                                   max_gradient_norm, weights_are_on_rmse, error_limits,
                                   type_weights, force_delta, average, freeze_descriptor,
                                   imports_scaler, neighbour_headroom)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunSettings, asked, architecture, recipe, inputs)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LossSums, squares, loss, energy_bias)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LogHistogram, counts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ErrorSpread, frame_rmses, excesses)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Stall, best, epochs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ScheduleState, stage_starts, rate_factor, plateau, early_stop,
                                   stopped_early, recent_losses, error_limits)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EpochRecord, loss, training_rmse, test_rmse)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainState, epochs, step_in_epoch, epoch_sums, epoch_errors,
                                   schedule, parameters, optimizer, lowest_training_loss, best_loss,
                                   best_parameters, averaged_epochs, average_parameters)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainProgress, untrained_losses, state, last_good, branch,
                                   rollbacks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Normalization, mean, scale, scaler, offsets)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Origin, fresh, resumed_from)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Checkpoint, settings, origin, finished, normalization, progress)

namespace {
constexpr SealedFormat checkpoint_format{"checkpoint", 2};
}

std::string encode_checkpoint(const Checkpoint& checkpoint) {
  return checkpoint_format.seal(checkpoint);
}

Checkpoint decode_checkpoint(std::string_view bytes, std::string_view file) {
  if (bytes.starts_with("nep_train checkpoint 1 ")) {
    return SealedFormat{"checkpoint", 1}.unseal<MigratedCheckpoint>(bytes, {file});
  }
  return checkpoint_format.unseal<Checkpoint>(bytes, {file});
}

Checkpoint read_checkpoint(const std::filesystem::path& path) {
  return decode_checkpoint(read_bytes(path), path.native());
}

}  // namespace nep
