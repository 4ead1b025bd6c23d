#pragma once

#include <filesystem>
#include <functional>

#include "src/parallel/folder_lock.hpp"
#include "src/train/train_state.hpp"

namespace nep {

namespace file_name {
inline constexpr const char* checkpoint = "checkpoint.bin";
inline constexpr const char* previous_checkpoint = "checkpoint_previous.bin";
inline constexpr const char* decay_checkpoint = "checkpoint_before_decay.bin";
}  // namespace file_name

// The results of a training run, by this program or a peer, that lie in a folder.
std::vector<std::filesystem::path> training_results_in(const std::filesystem::path& folder);

// A run's folder, locked against other jobs. Its operations are collective; rank 0 writes.
class OutputFolder {
 public:
  // Changes nothing in the folder. Refuses one whose results are inputs of this run.
  OutputFolder(const World& world, std::filesystem::path path,
               std::vector<std::filesystem::path> inputs);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  bool is_input(const std::filesystem::path& file) const;

  // The newest checkpoint that is whole, if there is any.
  std::optional<Checkpoint> find_checkpoint() const;
  void refuse_earlier_results() const;
  // Into a new folder inside this one.
  void move_earlier_results_aside() const;

  // `text` is called on rank 0 only.
  void write(const std::string& name, const std::function<std::string()>& text) const;
  void write_checkpoint(const Checkpoint& checkpoint,
                        const char* name = file_name::checkpoint) const;

 private:
  std::vector<std::filesystem::path> earlier_results() const;

  const World& world_;
  std::filesystem::path path_;
  std::vector<std::filesystem::path> inputs_;
  FolderLock lock_;
};

}  // namespace nep
