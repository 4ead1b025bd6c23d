"""The real CUDA kernels, host code and NCCL calls, on the stand-in and under AddressSanitizer."""

from backend_checks import BackendChecks
from support import BUILD, ProgramTest, main


class StandIn(BackendChecks, ProgramTest):
    programs = BUILD / "tests/standin"
    device = "cuda"
    tight_memory = "600K"

    def test_more_ranks_than_gpus_are_refused(self):
        for gpus, ranks in ((2, 3), (1, 2)):
            env = {"NEP_STANDIN_GPUS": str(gpus)}
            output = self.train("", ranks=ranks, env=env, status=1)
            self.assert_one_error(output, f"--ntasks-per-node={gpus}")

    def test_idle_gpus_are_named(self):
        output = self.train("epoch 1\n", "--check", frames=self.few_frames())
        self.assertIn("1 of the 2 GPUs", output)
        self.assertIn("agrees with the CPU's", output)

    def test_an_allocated_gpu_that_does_not_work_is_an_error(self):
        env = {"NEP_STANDIN_GPUS": "0", "SLURM_JOB_GPUS": "0"}
        output = self.train("", "--device", "auto", env=env, status=1)
        self.assert_one_error(output, "should use a GPU", "--device cpu")


if __name__ == "__main__":
    main(None if StandIn.programs.exists() else "this build has no stand-in")
