#include <mpi.h>
#include <nccl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

struct ncclComm {
  MPI_Comm ranks;
};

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
  *communicator = new ncclComm{};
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

ncclResult_t ncclAllReduce(const void* sent, void* received, std::size_t count,
                           ncclDataType_t /*type*/, ncclRedOp_t /*operation*/,
                           ncclComm_t communicator, cudaStream_t stream) {
  const std::size_t bytes = count * sizeof(std::uint64_t);
  if (!standin::is_device_memory(sent, bytes) || !standin::is_device_memory(received, bytes)) {
    return ncclInvalidArgument;
  }
  standin::enqueue(stream, [=] {
    std::vector<std::uint64_t> values(count);
    std::memcpy(values.data(), sent, bytes);
    MPI_Allreduce(MPI_IN_PLACE, values.data(), int(count), MPI_UINT64_T, MPI_SUM,
                  communicator->ranks);
    std::memcpy(received, values.data(), bytes);
  });
  return ncclSuccess;
}
