#include "src/parallel/device.hpp"

#include <omp.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <numeric>
#include <set>

#include "kernels/cpu/dispatch.hpp"
#include "src/backend/cuda/cuda_backend.hpp"
#include "src/base/host_memory.hpp"
#include "src/base/log.hpp"
#include "src/parallel/cores.hpp"
#include "src/parallel/mpi_all_reduce.hpp"
#include "src/parallel/nccl_all_reduce.hpp"

namespace nep {
namespace {

// Batch systems tell a job of its GPUs in these variables.
bool gpu_was_allocated() {
  return std::ranges::any_of(
      std::array{"SLURM_STEP_GPUS", "SLURM_JOB_GPUS", "CUDA_VISIBLE_DEVICES"},
      [](const char* name) {
        const char* const text = std::getenv(name);
        const std::string_view value = text != nullptr ? text : "";
        return !value.empty() && value != "-1" && value != "NoDevFiles";
      });
}

// For tests only: it lets a machine with one GPU run NCCL between two ranks.
bool ranks_may_share_a_gpu() { return std::getenv("NEP_TEST_SHARE_GPU") != nullptr; }

std::string launch_advice(int gpus) {
  return fmt::format(
      "Launch one rank for each GPU:\n  srun --mpi=pmix --ntasks-per-node={0} --gpus-per-node={0} "
      "...\n  mpirun --map-by ppr:{0}:node --bind-to none ...",
      gpus);
}

struct Sighting {
  int rank;
  cuda::GpuId gpu;
};

// Each rank's GPU. Those that see the fewest choose first, and take their least used one.
std::vector<cuda::GpuId> deal_gpus(int ranks, const std::vector<Sighting>& sightings) {
  std::vector<std::vector<cuda::GpuId>> visible(ranks);
  for (const Sighting& sighting : sightings) {
    visible[sighting.rank].push_back(sighting.gpu);
  }
  std::vector<int> order(ranks);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int rank) { return visible[rank].size(); });
  std::map<cuda::GpuId, int> users;
  std::vector<cuda::GpuId> dealt(ranks);
  for (const int rank : order) {
    dealt[rank] =
        std::ranges::min(visible[rank], {}, [&](const cuda::GpuId& gpu) { return users[gpu]; });
    ++users[dealt[rank]];
  }
  return dealt;
}

}  // namespace

Device::Device(const World& world, const DeviceOptions& options)
    : world_(world), host_memory_(available_host_memory() / world.local_size()) {
  const CoreShare cores = share_cores(world);
  const bool set_by_environment = std::getenv("OMP_NUM_THREADS") != nullptr;
  const int threads =
      options.threads.value_or(set_by_environment ? omp_get_max_threads() : cores.threads);
  omp_set_dynamic(0);
  omp_set_num_threads(threads);

  const cuda::Gpus gpus = options.choice == DeviceChoice::cpu ? cuda::Gpus{} : cuda::visible_gpus();
  is_gpu_ = world.reduced<std::int64_t>(World::Reduce::max, std::ssize(gpus.ids)) > 0;
  world.agree([&] {
    if (gpus.ids.empty() && options.choice != DeviceChoice::cpu &&
        (is_gpu_ || options.choice == DeviceChoice::cuda || gpu_was_allocated())) {
      fail("rank {} on {} should use a GPU, but has none that works: {}. --device cpu runs without",
           world.rank(), world.host(world.rank()), gpus.why_none);
    }
  });
  if (is_gpu_) {
    claim_gpu(gpus.ids);
  } else {
    description_ = fmt::format("CPU ({})", cpu::best_instruction_set().name);
    if (options.choice == DeviceChoice::automatic) {
      log::info("Using the CPU: {}.", gpus.why_none);
    }
  }
  description_ += fmt::format(", {} thread{}", threads, threads == 1 ? "" : "s");

  const std::vector<std::string> descriptions = world.gather(description_);
  for (int rank = 0; rank < world.size(); ++rank) {
    log::info("Rank {} on {}: {}", rank, world.host(rank), descriptions[rank]);
  }
  if (!is_gpu_ && cores.idle_cores > 0 && !options.threads && !set_by_environment) {
    log::info(
        "{} cores of {} are open to no rank. If they are yours, use mpirun --bind-to none or "
        "srun --cpus-per-task.",
        cores.idle_cores, world.host(0));
  }
}

void Device::claim_gpu(const std::vector<cuda::GpuId>& visible) {
  const std::string& host = world_.host(world_.rank());
  std::vector<Sighting> sightings(visible.size());
  std::ranges::transform(visible, sightings.begin(), [&](const cuda::GpuId& gpu) {
    return Sighting{world_.rank(), gpu};
  });
  sightings = world_.gather_items(sightings);
  std::set<cuda::GpuId> of_host;
  for (const Sighting& sighting : sightings) {
    if (world_.host(sighting.rank) == host) {
      of_host.insert(sighting.gpu);
    }
  }
  const int gpus = int(of_host.size());
  const std::vector<cuda::GpuId> dealt = deal_gpus(world_.size(), sightings);
  const auto sharing = std::ranges::count(dealt, dealt[world_.rank()]);
  const int index = int(std::ranges::find(visible, dealt[world_.rank()]) - visible.begin());

  cuda::GpuInfo gpu;
  world_.agree([&] {
    if (sharing > 1 && !ranks_may_share_a_gpu()) {
      fail("{} ranks on {} would have the same GPU; its {} ranks see {} in all. {}", sharing, host,
           world_.local_size(), gpus, launch_advice(gpus));
    }
    gpu = cuda::use_gpu(index);
  });
  if (gpus > world_.local_size()) {
    log::warn("{} of the {} GPUs on {} lie idle. {}", gpus - world_.local_size(), gpus, host,
              launch_advice(gpus));
  }
  gpu_memory_ = gpu.free_bytes / double(sharing);
  description_ = fmt::format("GPU {} ({})", index, gpu.name);
}

std::unique_ptr<AllReduce> Device::make_all_reduce(Processor processor) const {
  if (world_.size() == 1) {
    return std::make_unique<AllReduce>();
  }
  return processor == Processor::gpu ? make_nccl_all_reduce(world_)
                                     : std::make_unique<MpiAllReduce>(world_);
}

}  // namespace nep
