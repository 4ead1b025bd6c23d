#include "src/comm/nccl_sum.hpp"

#include <nccl.h>

#include <exception>

namespace nep {
namespace {

void check(ncclResult_t result, const char* call) {
  if (result != ncclSuccess) {
    throw std::runtime_error(fmt::format("{} failed: {}. NCCL_DEBUG=WARN gives details", call,
                                         ncclGetErrorString(result)));
  }
}

}  // namespace

NcclSum::NcclSum(const World& world) : world_(world) {
  const auto wait = world.waiting_in("NCCL's start");
  ncclUniqueId id{};
  if (world.is_root()) {
    check(ncclGetUniqueId(&id), "ncclGetUniqueId");
  }
  std::string bytes(id.internal, sizeof id.internal);
  world.broadcast(bytes);
  bytes.copy(id.internal, sizeof id.internal);
  check(ncclCommInitRank(&communicator_, world.size(), id, world.rank()), "ncclCommInitRank");
}

NcclSum::~NcclSum() {
  const auto wait = world_.waiting_in("NCCL's end");
  if (std::uncaught_exceptions() > 0) {  // the other ranks may never come
    ncclCommAbort(communicator_);
  } else {
    ncclCommDestroy(communicator_);
  }
}

void NcclSum::enqueue(unsigned long long* values, std::size_t count, cudaStream_t stream) const {
  check(ncclAllReduce(values, values, count, ncclUint64, ncclSum, communicator_, stream),
        "ncclAllReduce");
}

void NcclSum::poll() const {
  ncclResult_t state = ncclSuccess;
  check(ncclCommGetAsyncError(communicator_, &state), "ncclCommGetAsyncError");
  check(state, "NCCL's all-reduce");
  world_.keep_progressing();
}

std::string NcclSum::library_version() {
  int code = 0;
  ncclGetVersion(&code);
  return fmt::format("NCCL {}.{}.{}", code / 10000, code / 100 % 100, code % 100);
}

}  // namespace nep
