#include <cublas_v2.h>

#include <algorithm>

struct StandInCublas {
  cudaStream_t stream = nullptr;
};

namespace {

bool is_device_matrix(const float* data, int rows, int columns, int stride) {
  return stride >= std::max(1, rows) &&
         standin::is_device_memory(data,
                                   (std::size_t(columns - 1) * stride + rows) * sizeof(float));
}

// As in BLAS, the old value is not read if beta is 0.
void store(float product, float beta, float& out) { out = product + (beta == 0 ? 0 : beta * out); }

}  // namespace

const char* cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_SUCCESS ? "success" : "invalid value";
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new StandInCublas;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t /*of_a*/,
                           cublasOperation_t /*of_b*/, int m, int n, int k, const float* alpha,
                           const float* a, int lda, const float* b, int ldb, const float* beta,
                           float* c, int ldc) {
  if (!is_device_matrix(a, m, k, lda) || !is_device_matrix(b, k, n, ldb) ||
      !is_device_matrix(c, m, n, ldc)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  standin::enqueue(handle->stream, [=, alpha = *alpha, beta = *beta] {
    for (int i = 0; i < m * n; ++i) {
      float sum = 0;
      for (int inner = 0; inner < k; ++inner) {
        sum += a[inner * lda + i % m] * b[i / m * ldb + inner];
      }
      store(alpha * sum, beta, c[i / m * ldc + i % m]);
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSsyrk(cublasHandle_t handle, cublasFillMode_t /*half*/,
                           cublasOperation_t /*of_a*/, int n, int k, const float* alpha,
                           const float* a, int lda, const float* beta, float* c, int ldc) {
  if (!is_device_matrix(a, n, k, lda) || !is_device_matrix(c, n, n, ldc)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  standin::enqueue(handle->stream, [=, alpha = *alpha, beta = *beta] {
    for (int column = 0; column < n; ++column) {
      for (int row = column; row < n; ++row) {
        float sum = 0;
        for (int inner = 0; inner < k; ++inner) {
          sum += a[inner * lda + row] * a[inner * lda + column];
        }
        store(alpha * sum, beta, c[column * ldc + row]);
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}
