#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include "src/backend/cuda/cuda_backend.hpp"
#include "tests/unit/support.hpp"

int main(int argc, char** argv) {
  constexpr int skipped_status = 77;
  if (nep::test::testing_cuda()) {
    if (const nep::cuda::Gpus gpus = nep::cuda::visible_gpus(); gpus.ids.empty()) {
      fmt::print("skipped: {}\n", gpus.why_none);
      return skipped_status;
    }
    fmt::print("on {}\n", nep::cuda::use_gpu(0).name);
  }
  return Catch::Session().run(argc, argv);
}
