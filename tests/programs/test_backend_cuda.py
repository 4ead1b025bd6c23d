"""Needs a GPU. Two ranks share it, posing as two hosts so that NCCL takes them."""

import os
import signal

from backend_checks import BackendChecks, PublishedChecks
from support import BUILD, PUBLIC_DATA, ProgramTest, has_gpu, main, rank_processes

# scripts/gpu-check --rehearse runs this file on the stand-in.
REHEARSAL = "NEP_REHEARSAL" in os.environ


class GpuTest(ProgramTest):
    programs = BUILD / ("tests/standin" if REHEARSAL else "bin")
    device = "cuda"
    environment = {"NEP_TEST_SHARE_GPU": "1", "NCCL_NET": "Socket", "NCCL_SOCKET_IFNAME": "lo"}

    def launcher(self, ranks):
        own_host = ["sh", "-c", 'NCCL_HOSTID=host$OMPI_COMM_WORLD_RANK exec "$@"', "sh"]
        return [*super().launcher(ranks), *own_host]


class Gpu(BackendChecks, GpuTest):
    tight_memory = "600K"

    def test_a_stopped_rank_ends_the_job(self):
        process = self.start_training(
            "epoch 10000000\n", ranks=2, env={"NEP_DIST_TIMEOUT_MIN": "0.25"}
        )
        self.wait_until((self.folder / "output/loss.out").exists, process)
        os.kill(rank_processes(process)[1], signal.SIGSTOP)
        self.assert_one_error(self.finish(process, 3), "timed out", "no sign of rank 1")


if PUBLIC_DATA.exists() and not REHEARSAL:

    class Published(PublishedChecks, GpuTest):
        pass


if __name__ == "__main__":
    main(None if REHEARSAL or has_gpu() else "there is no GPU")
