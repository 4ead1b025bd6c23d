#include <mpi.h>
#include <nccl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

struct ncclComm {
  MPI_Comm ranks;
  int size;
};

namespace {

// Queues exchange(from, to, type), on copies that MPI may touch. The ranks must agree on the sizes.
template <class Exchange>
ncclResult_t enqueue(const void* sent, std::size_t sent_count, void* received,
                     std::size_t received_count, ncclDataType_t type, cudaStream_t stream,
                     Exchange exchange) {
  const std::size_t item_bytes = type == ncclUint8 ? 1 : 8;
  if (!standin::is_device_memory(sent, sent_count * item_bytes) ||
      !standin::is_device_memory(received, received_count * item_bytes)) {
    return ncclInvalidArgument;
  }
  standin::enqueue(stream, [=] {
    const std::string from(static_cast<const char*>(sent), sent_count * item_bytes);
    std::string to(received_count * item_bytes, '\0');
    exchange(from.data(), to.data(), type == ncclUint8 ? MPI_UINT8_T : MPI_UINT64_T);
    to.copy(static_cast<char*>(received), to.size());
  });
  return ncclSuccess;
}

}  // namespace

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclSuccess ? "no error" : "invalid argument";
}

ncclResult_t ncclGetVersion(int* version) {
  *version = 0;
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = {};
  std::to_string(getpid()).copy(id->internal, sizeof id->internal);
  return ncclSuccess;
}

// Every rank must come with the id that one of them made, with its own number, and with a GPU of
// its own unless it poses as another host.
ncclResult_t ncclCommInitRank(ncclComm_t* communicator, int ranks, ncclUniqueId id, int rank) {
  ncclUniqueId of_first = id;
  MPI_Bcast(&of_first, sizeof of_first, MPI_BYTE, 0, MPI_COMM_WORLD);
  int own_rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
  const int gpu = standin::present_gpu();
  std::vector<int> gpus(ranks);
  MPI_Allgather(&gpu, 1, MPI_INT, gpus.data(), 1, MPI_INT, MPI_COMM_WORLD);
  if (id.internal[0] == 0 || std::string(id.internal) != of_first.internal || rank != own_rank ||
      (std::ranges::count(gpus, gpu) > 1 && std::getenv("NCCL_HOSTID") == nullptr)) {
    return ncclInvalidArgument;
  }
  *communicator = new ncclComm{MPI_COMM_NULL, ranks};
  MPI_Comm_dup(MPI_COMM_WORLD, &(*communicator)->ranks);
  return ncclSuccess;
}

// It waits for the other ranks, as the real one may.
ncclResult_t ncclCommDestroy(ncclComm_t communicator) {
  MPI_Barrier(communicator->ranks);
  MPI_Comm_free(&communicator->ranks);
  delete communicator;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t /*communicator*/, ncclResult_t* state) {
  *state = ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* sent, void* received, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t /*operation*/, ncclComm_t communicator,
                           cudaStream_t stream) {
  return enqueue(sent, count, received, count, type, stream,
                 [=](const void* from, void* to, MPI_Datatype item) {
                   MPI_Allreduce(from, to, int(count), item, MPI_SUM, communicator->ranks);
                 });
}

ncclResult_t ncclReduceScatter(const void* sent, void* received, std::size_t share,
                               ncclDataType_t type, ncclRedOp_t /*operation*/,
                               ncclComm_t communicator, cudaStream_t stream) {
  return enqueue(sent, share * communicator->size, received, share, type, stream,
                 [=](const void* from, void* to, MPI_Datatype item) {
                   MPI_Reduce_scatter_block(from, to, int(share), item, MPI_SUM,
                                            communicator->ranks);
                 });
}

ncclResult_t ncclAllGather(const void* sent, void* received, std::size_t share, ncclDataType_t type,
                           ncclComm_t communicator, cudaStream_t stream) {
  return enqueue(sent, share, received, share * communicator->size, type, stream,
                 [=](const void* from, void* to, MPI_Datatype item) {
                   MPI_Allgather(from, int(share), item, to, int(share), item, communicator->ranks);
                 });
}
