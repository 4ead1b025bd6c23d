#include <cblas.h>

#include <algorithm>
#include <vector>

#include "src/base/parallel.hpp"
#include "src/select/products.hpp"

namespace nep {
namespace {

// Threads take fixed blocks of columns, so a result does not depend on their number.
class CpuProducts final : public Products {
 public:
  CpuProducts() {
    const int threads = omp_get_max_threads();
    openblas_set_num_threads(1);  // its OpenMP build passes this on to OpenMP
    omp_set_num_threads(threads);
  }

  void multiply(const MatrixView& a, const MatrixView& b, float keep, float* c) override {
    constexpr int block = 512;
    parallel_for((b.columns + block - 1) / block, [&](std::size_t i) {
      const std::size_t first = i * block;
      cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, a.rows,
                  std::min(block, b.columns - int(first)), a.columns, 1, a.data, a.stride,
                  b.data + first * b.stride, b.stride, keep, c + first * a.rows, a.rows);
    });
  }

  void add_gram(const MatrixView& a, double* sum) override {
    const std::size_t size = std::size_t(a.rows) * a.rows;
    const std::size_t runs = (a.columns + gram_run - 1) / gram_run;
    parts_.resize(runs * size);
    parallel_for(runs, [&](std::size_t i) {
      const std::size_t first = i * gram_run;
      cblas_ssyrk(CblasColMajor, CblasLower, CblasNoTrans, a.rows,
                  std::min(gram_run, a.columns - int(first)), 1, a.data + first * a.stride,
                  a.stride, 0, &parts_[i * size], a.rows);
    });
    for (std::size_t i = 0; i < runs; ++i) {
      std::transform(sum, sum + size, &parts_[i * size], sum, std::plus());
    }
  }

 private:
  std::vector<float> parts_;
};

}  // namespace

std::string blas_version() { return openblas_get_config(); }

std::unique_ptr<Products> make_cpu_products() { return std::make_unique<CpuProducts>(); }

}  // namespace nep
