#pragma once

#include <filesystem>

#include "src/parallel/world.hpp"

namespace nep {

// Keeps other jobs from writing to a folder, which it creates if need be.
class FolderLock {
 public:
  // Collective. Refuses a folder that another job holds.
  FolderLock(const World& world, std::filesystem::path folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  // Removes a folder that it created, if the job failed before any output.
  ~FolderLock();

 private:
  std::filesystem::path folder_;
  bool created_ = false;
  int descriptor_ = -1;
};

}  // namespace nep
