#include "src/base/error.hpp"
#include "src/select/products.hpp"

namespace nep {

std::unique_ptr<Products> make_cuda_products() { throw Error("this build has no CUDA back end"); }

}  // namespace nep
