#include <cublas_v2.h>

#include <algorithm>

#include "src/backend/cuda/cuda_memory.hpp"
#include "src/select/products.hpp"

namespace nep {
namespace {

void check_cublas(cublasStatus_t status, const char* what) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw std::runtime_error(
        fmt::format("cuBLAS failed in {}: {}", what, cublasGetStatusString(status)));
  }
}

// cuBLAS's default math mode keeps float32; TF32 would lose the weak directions.
class CudaProducts final : public Products {
 public:
  CudaProducts() : stream_(cuda::new_stream()) {
    cuda::check(cudaGetDevice(&device_), "cudaGetDevice");
    cublasHandle_t handle = nullptr;
    check_cublas(cublasCreate(&handle), "cublasCreate");
    handle_.reset(handle);
    check_cublas(cublasSetStream(handle, stream_.get()), "cublasSetStream");
  }

  void multiply(const MatrixView& a, const MatrixView& b, float keep, float* c) override {
    if (b.columns == 0) {
      return;
    }
    cuda::check(cudaSetDevice(device_), "cudaSetDevice");  // each thread has its own setting
    const std::span<float> result(c, std::size_t(a.rows) * b.columns);
    float* const product =
        keep == 0 ? c_.reserve(result.size(), stream_.get()) : c_.upload(result, stream_.get());
    const float one = 1;
    check_cublas(
        cublasSgemm(handle_.get(), CUBLAS_OP_N, CUBLAS_OP_N, a.rows, b.columns, a.columns, &one,
                    upload(a, a_), a.stride, upload(b, b_), b.stride, &keep, product, a.rows),
        "cublasSgemm");
    c_.download_to(result, stream_.get());
  }

  void add_gram(const MatrixView& a, double* sum) override {
    cuda::check(cudaSetDevice(device_), "cudaSetDevice");
    const float* const columns = upload(a, a_);
    const std::size_t size = std::size_t(a.rows) * a.rows;
    const float one = 1;
    const float zero = 0;
    for (int first = 0; first < a.columns; first += gram_run) {
      check_cublas(cublasSsyrk(handle_.get(), CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, a.rows,
                               std::min(gram_run, a.columns - first), &one,
                               columns + std::size_t(first) * a.stride, a.stride, &zero,
                               c_.reserve(size, stream_.get()), a.rows),
                   "cublasSsyrk");
      std::transform(sum, sum + size, c_.download(size, stream_.get()).begin(), sum, std::plus());
    }
  }

 private:
  const float* upload(const MatrixView& view, cuda::DeviceArray<float>& to) {
    return to.upload({view.data, std::size_t(view.columns - 1) * view.stride + view.rows},
                     stream_.get());
  }

  int device_ = 0;
  cuda::Owned<cudaStream_t, cudaStreamDestroy> stream_;
  cuda::Owned<cublasHandle_t, cublasDestroy> handle_;
  cuda::DeviceArray<float> a_, b_, c_;
};

}  // namespace

std::unique_ptr<Products> make_cuda_products() { return std::make_unique<CudaProducts>(); }

}  // namespace nep
