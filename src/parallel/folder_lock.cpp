#include "src/parallel/folder_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>

#include "src/base/log.hpp"

namespace nep {
namespace fs = std::filesystem;
namespace {

constexpr const char* lock_name = ".lock";

}  // namespace

FolderLock::FolderLock(const World& world, fs::path folder) : folder_(std::move(folder)) {
  world.on_root([&] {
    created_ = fs::create_directories(folder_);
    descriptor_ = open((folder_ / lock_name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor_ < 0) {
      fail("{}: cannot write to the folder: {}", folder_.string(), std::strerror(errno));
    }
    if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0) {
      if (errno == EWOULDBLOCK) {
        fail("another job is writing to {}; wait for it, or choose another folder with -o",
             folder_.string());
      }
      log::warn("{} cannot be locked against other jobs: {}", folder_.string(),
                std::strerror(errno));
    }
  });
  world.use_folder(folder_);
}

FolderLock::~FolderLock() {
  std::error_code ignored;
  if (created_ && std::distance(fs::directory_iterator(folder_, ignored), {}) == 1) {
    fs::remove(folder_ / lock_name, ignored);
    fs::remove(folder_, ignored);
  }
  if (descriptor_ >= 0) {
    close(descriptor_);
  }
}

}  // namespace nep
