#include "src/output/output_folder.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "src/base/log.hpp"
#include "src/base/output_file.hpp"
#include "src/output/checkpoint_file.hpp"

namespace nep {
namespace fs = std::filesystem;
namespace {

std::vector<fs::path> files_matching(const fs::path& folder,
                                     std::initializer_list<const char*> patterns) {
  std::vector<fs::path> found;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    if (std::ranges::any_of(patterns, [&](const char* pattern) {
          return fnmatch(pattern, entry.path().filename().c_str(), 0) == 0;
        })) {
      found.push_back(entry.path());
    }
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace

std::vector<fs::path> training_results_in(const fs::path& folder) {
  return files_matching(
      folder, {"nep.txt", "nep_format1.txt", "nep_best.txt", "nep_final.txt", "nep_average.txt",
               "nep_*gen*.txt", "nep_after_*.txt", "*nep.restart", "loss.out", "checkpoint*.bin",
               "checkpoint*.pt", "summary.json"});
}

OutputFolder::OutputFolder(const World& world, fs::path path, std::vector<fs::path> inputs)
    : world_(world), path_(std::move(path)), inputs_(std::move(inputs)), lock_(world, path_) {
  world.on_root([&] {
    for (const fs::path& result : training_results_in(path_)) {
      if (is_input(result)) {
        fail(
            "{} is an input of this run, and lies among its outputs; choose another folder with -o",
            result.string());
      }
    }
  });
}

bool OutputFolder::is_input(const fs::path& file) const {
  return std::ranges::any_of(inputs_, [&](const fs::path& input) {
    std::error_code absent;
    if (fs::is_symlink(file, absent)) {  // a link to an input may be replaced, unless it was named
      return !input.empty() && file.filename() == input.filename() &&
             fs::equivalent(path_, fs::absolute(input).parent_path(), absent);
    }
    return fs::equivalent(file, input, absent);
  });
}

std::vector<fs::path> OutputFolder::earlier_results() const {
  std::vector<fs::path> results = training_results_in(path_);
  for (const fs::path& file : files_matching(
           path_, {"*_train.out", "*_test.out", "element_pairs.tsv", "worst_train.tsv",
                   "worst_test.tsv", "report.html", "nep.in", "train.xyz", "test.xyz"})) {
    if (!is_input(file)) {
      results.push_back(file);
    }
  }
  return results;
}

std::optional<Checkpoint> OutputFolder::find_checkpoint() const {
  std::optional<Checkpoint> found;
  world_.agree([&] {
    const fs::path newest = path_ / file_name::checkpoint;
    const fs::path previous = path_ / file_name::previous_checkpoint;
    if (fs::exists(newest)) {
      try {
        found = read_checkpoint(newest);
        return;
      } catch (const Error& damage) {
        if (!fs::exists(previous)) {
          fail("{}. --fresh starts again", damage.what());
        }
        log::warn("{}; trying {}", damage.what(), previous.string());
      }
    }
    if (fs::exists(previous)) {
      found = read_checkpoint(previous);
    }
  });
  return found;
}

void OutputFolder::refuse_earlier_results() const {
  world_.on_root([&] {
    if (const std::vector<fs::path> results = earlier_results(); !results.empty()) {
      fail(
          "{} already holds results, such as {}. --fresh moves them aside, and -o names another "
          "folder",
          path_.string(), results[0].filename().string());
    }
  });
}

void OutputFolder::move_earlier_results_aside() const {
  world_.on_root([&] {
    std::vector<fs::path> results = earlier_results();
    if (results.empty()) {
      return;
    }
    if (fs::exists(path_ / "output.log")) {
      results.push_back(path_ / "output.log");
    }
    int number = 1;
    while (fs::exists(path_ / fmt::format("earlier-{}", number))) {
      ++number;
    }
    const fs::path aside = path_ / fmt::format("earlier-{}", number);
    fs::create_directory(aside);
    for (const fs::path& file : results) {
      if (fs::is_symlink(file)) {  // its target is relative to the folder
        fs::create_symlink(".." / fs::read_symlink(file), aside / file.filename());
        fs::remove(file);
      } else {
        fs::rename(file, aside / file.filename());
      }
    }
    log::info("Moved the earlier results to {}", aside.string());
  });
}

void OutputFolder::write(const std::string& name, const std::function<std::string()>& text) const {
  // Models are worth waiting for the disk; the rest can be made again from them.
  const bool is_model = name.starts_with("nep") && name.ends_with(".txt");
  world_.on_root([&] {
    write_file(path_ / name, text(),
               is_model ? OutputFile::Durability::on_disk : OutputFile::Durability::cached);
  });
}

void OutputFolder::write_checkpoint(const Checkpoint& checkpoint, const char* name) const {
  world_.on_root([&] {
    OutputFile file(path_ / name);
    file.append(encode_checkpoint(checkpoint));
    if (name == std::string_view(file_name::checkpoint) && fs::exists(path_ / name)) {
      fs::rename(path_ / name, path_ / file_name::previous_checkpoint);
    }
    file.commit(OutputFile::Durability::on_disk);
  });
}

}  // namespace nep
