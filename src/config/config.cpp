#include "src/config/config.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>

#include "src/base/log.hpp"
#include "src/config/model_settings.hpp"
#include "src/config/training_settings.hpp"
#include "src/model/nep_txt.hpp"

namespace nep {
namespace fs = std::filesystem;
namespace {

void find_test_file(TrainOptions& options) {
  const fs::path folder = fs::path(options.train_xyz).parent_path();
  for (const char* name : {"test.xyz", "test.xyz.gz"}) {
    std::error_code absent;
    const fs::path beside = folder / name;
    if (!options.test_xyz.empty() || !fs::exists(beside) ||
        fs::equivalent(beside, options.train_xyz, absent)) {
      continue;
    }
    if (options.valid_ratio) {
      log::info("{} is not used, since --valid-ratio is given", beside.string());
    } else {
      options.test_xyz = beside;
    }
  }
}

void read_parent(const NepIn& nep_in, Config& config) {
  TrainOptions& options = config.options;
  if (const KeywordLine* const line = nep_in.find("fine_tune")) {
    if (options.finetune.empty()) {
      options.finetune = nep_in.beside(line->word());
      if (!fs::exists(options.finetune)) {
        line->fail("the model to fine-tune, {}, does not exist", options.finetune);
      }
    }
    options.freeze_descriptor = options.freeze_descriptor || (line->count() == 3 && !line->flag(2));
  }
  if (options.finetune.empty()) {
    if (options.freeze_descriptor || !options.replay.empty()) {
      fail("--freeze-descriptor and --replay need a model to fine-tune");
    }
    return;
  }
  config.parent = read_nep_txt(options.finetune);
  check_against_parent(nep_in, config.parent->architecture);
}

Architecture read_architecture(const NepIn& nep_in, const std::optional<Model>& parent) {
  if (nep_in.integer("version").value_or(4) != 4) {
    const KeywordLine& line = *nep_in.find("version");
    line.fail("version {} is not supported; models are written as NEP4, so use version 4",
              line.word());
  }
  if (!parent) {
    return requested_architecture(nep_in);
  }
  const KeywordLine* const type = nep_in.find("type");
  return type != nullptr ? parent->architecture.for_elements(type->elements())
                         : parent->architecture;
}

std::vector<float> read_scaler(const std::string& path, const Architecture& architecture) {
  std::vector<float> scaler = read_nep_txt(path).scaler;
  const int needed = architecture.shape().descriptors;
  if (std::ssize(scaler) != needed || std::ranges::count(scaler, 0.F) > 0) {
    Place{path}.fail("import_q_scaler needs {} scales that are not 0", needed);
  }
  return scaler;
}

// GPUMD counts the interval in generations.
SavedCopies read_saved_copies(const NepIn& nep_in) {
  constexpr double default_generations = 100'000;
  const KeywordLine* const line = nep_in.find("save_potential");
  if (line == nullptr) {
    return {};
  }
  SavedCopies copies{.interval = line->real(0, 0),
                     .is_a_share = follows_gpumd(nep_in.dialect()),
                     .dated = line->count() > 1 && line->flag(1)};
  const KeywordLine* const generation = nep_in.find("generation");
  double generations = generation != nullptr ? 0 : default_generations;
  for (int i = 0; generation != nullptr && i < generation->count(); ++i) {
    generations += generation->real(i, 0);
  }
  copies.interval /= copies.is_a_share ? std::max(1.0, generations) : 1;
  return copies;
}

void read_training(const NepIn& nep_in, Config& config) {
  TrainOptions& options = config.options;
  find_test_file(options);
  read_parent(nep_in, config);
  config.architecture = read_architecture(nep_in, config.parent);
  config.lists_elements = nep_in.find("type") != nullptr;
  config.copies = read_saved_copies(nep_in);

  Request& request = config.request = requested_training(nep_in);
  request.seed = options.seed.value_or(request.seed);
  request.average = options.average;
  request.fine_tuning = config.parent.has_value();
  request.freeze_descriptor = options.freeze_descriptor;
  if (request.imports_scaler && !config.parent) {
    config.imported_scaler = read_scaler(nep_in.beside("nep.txt"), config.architecture);
  }

  if (const std::vector<std::string> unused = unused_keywords(nep_in, request); !unused.empty()) {
    log::info("Unused, since this trainer has no such setting: {}",
              fmt::format("{}", fmt::join(unused, ", ")));
  }
  if (const fs::path restart = nep_in.beside("nep.restart");
      !config.parent && fs::exists(restart)) {
    log::warn(
        "GPUMD would go on from {}. This trainer does not read it, and starts a new run from "
        "nothing. --finetune {} starts from that model",
        restart.string(), nep_in.beside("nep.txt").string());
  }
}

}  // namespace

Config read_config(const World& world, const TrainOptions& options) {
  Config config;
  config.options = options;
  world.agree([&] {
    NepIn nep_in;
    if (!options.nep_in.empty()) {
      nep_in = NepIn(options.nep_in, options.dialect);
      log::info("{}: {} dialect", options.nep_in, dialect_name(nep_in.dialect()));
    }
    if (nep_in.is_on("prediction")) {
      config.prediction = {nep_in.beside("nep.txt"),
                           nep_in.integer("output_descriptor").value_or(0)};
    } else {
      read_training(nep_in, config);
    }
  });
  return config;
}

std::vector<std::string_view> nep_in_keywords() { return NepIn::known_keywords(); }

}  // namespace nep
