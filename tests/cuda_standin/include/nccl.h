// A stand-in for NCCL, over MPI. See cuda_runtime.h beside it.
#pragma once

#include <cuda_runtime.h>

// NOLINTBEGIN(readability-identifier-naming): NCCL's own names
enum ncclResult_t { ncclSuccess, ncclInvalidArgument };
enum ncclDataType_t { ncclUint8, ncclUint64 };
enum ncclRedOp_t { ncclSum };

using ncclComm_t = struct ncclComm*;

struct ncclUniqueId {
  char internal[128];
};

const char* ncclGetErrorString(ncclResult_t result);
ncclResult_t ncclGetVersion(int* version);
ncclResult_t ncclGetUniqueId(ncclUniqueId* id);
ncclResult_t ncclCommInitRank(ncclComm_t* communicator, int ranks, ncclUniqueId id, int rank);
ncclResult_t ncclCommDestroy(ncclComm_t communicator);
ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* state);
ncclResult_t ncclAllReduce(const void* sent, void* received, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream);
ncclResult_t ncclReduceScatter(const void* sent, void* received, std::size_t share,
                               ncclDataType_t type, ncclRedOp_t operation, ncclComm_t communicator,
                               cudaStream_t stream);
ncclResult_t ncclAllGather(const void* sent, void* received, std::size_t share, ncclDataType_t type,
                           ncclComm_t communicator, cudaStream_t stream);
// NOLINTEND(readability-identifier-naming)
