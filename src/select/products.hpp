// The large matrix products of nep_select, on the CPU or a GPU.
#pragma once

#include <memory>
#include <string>

namespace nep {

// By columns, which are `stride` floats apart.
struct MatrixView {
  const float* data;
  int rows, columns, stride;
};

class Products {
 public:
  Products() = default;
  Products(const Products&) = delete;
  Products& operator=(const Products&) = delete;
  virtual ~Products() = default;

  // c = a b + keep * c, where c has no gaps between its columns.
  virtual void multiply(const MatrixView& a, const MatrixView& b, float keep, float* c) = 0;
  // Adds a a^T to the lower triangle of `sum`. Floats sum only short runs of columns.
  virtual void add_gram(const MatrixView& a, double* sum) = 0;

 protected:
  static constexpr int gram_run = 1024;
};

std::string blas_version();

// With OpenBLAS, on OpenMP's threads.
std::unique_ptr<Products> make_cpu_products();
// With cuBLAS, on the calling thread's GPU. Any one thread at a time may then use it.
std::unique_ptr<Products> make_cuda_products();

}  // namespace nep
