#include "src/parallel/nccl_all_reduce.hpp"

#include <nccl.h>

#include "src/backend/cuda/cuda_backend.hpp"
#include "src/parallel/mpi_all_reduce.hpp"

namespace nep {
namespace {

void check(ncclResult_t result, const char* call) {
  if (result != ncclSuccess) {
    throw std::runtime_error(fmt::format("{} failed: {}. NCCL_DEBUG=WARN gives details", call,
                                         ncclGetErrorString(result)));
  }
}

class NcclAllReduce final : public MpiAllReduce {
 public:
  explicit NcclAllReduce(const World& world);
  NcclAllReduce(const NcclAllReduce&) = delete;
  NcclAllReduce& operator=(const NcclAllReduce&) = delete;
  ~NcclAllReduce() override;

  void enqueue_sum(std::span<unsigned long long> values, void* stream) override;
  void enqueue_sum_of_share(std::span<unsigned long long> values, void* stream) override;
  void enqueue_gather(std::span<std::uint8_t> bytes, void* stream) override;
  void watch(const std::function<void()>& work) override {
    const auto wait = world().waiting_in("the training steps and their NCCL all-reduce");
    work();
  }
  void poll() override;

 private:
  ncclComm_t communicator_ = nullptr;
};

NcclAllReduce::NcclAllReduce(const World& world) : MpiAllReduce(world) {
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

// All ranks come here together: a fault of one rank alone ends the job without unwinding.
NcclAllReduce::~NcclAllReduce() {
  const auto wait = world().waiting_in("NCCL's end");
  ncclCommDestroy(communicator_);
}

void NcclAllReduce::enqueue_sum(std::span<unsigned long long> values, void* stream) {
  check(ncclAllReduce(values.data(), values.data(), values.size(), ncclUint64, ncclSum,
                      communicator_, cudaStream_t(stream)),
        "ncclAllReduce");
}

void NcclAllReduce::enqueue_sum_of_share(std::span<unsigned long long> values, void* stream) {
  NEP_ASSERT(values.size() % ranks() == 0);
  const std::size_t share = values.size() / ranks();
  check(ncclReduceScatter(values.data(), values.data() + rank() * share, share, ncclUint64, ncclSum,
                          communicator_, cudaStream_t(stream)),
        "ncclReduceScatter");
}

void NcclAllReduce::enqueue_gather(std::span<std::uint8_t> bytes, void* stream) {
  NEP_ASSERT(bytes.size() % ranks() == 0);
  const std::size_t share = bytes.size() / ranks();
  check(ncclAllGather(bytes.data() + rank() * share, bytes.data(), share, ncclUint8, communicator_,
                      cudaStream_t(stream)),
        "ncclAllGather");
}

void NcclAllReduce::poll() {
  ncclResult_t state = ncclSuccess;
  check(ncclCommGetAsyncError(communicator_, &state), "ncclCommGetAsyncError");
  check(state, "NCCL's all-reduce");
  world().keep_progressing();
}

}  // namespace

std::unique_ptr<AllReduce> make_nccl_all_reduce(const World& world) {
  return std::make_unique<NcclAllReduce>(world);
}

std::string gpu_library_versions() {
  int code = 0;
  ncclGetVersion(&code);
  return fmt::format("{}, NCCL {}.{}.{}", cuda::library_versions(), code / 10000, code / 100 % 100,
                     code % 100);
}

}  // namespace nep
