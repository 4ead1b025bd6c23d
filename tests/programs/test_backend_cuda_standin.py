"""The real CUDA kernels, host code and NCCL calls, on the stand-in and under AddressSanitizer."""

import re

from backend_checks import BackendChecks
from support import BUILD, EXAMPLE, REFERENCE, ProgramTest, frames_of, main, table


class OnStandIn(ProgramTest):
    programs = BUILD / "tests/standin"
    device = "cuda"


class StandIn(BackendChecks, OnStandIn):
    tight_memory = "600K"


class Machines(OnStandIn):
    """tests/cuda_standin/include/cuda_runtime.h explains the variables."""

    by_rank: tuple[str, ...] = ()  # for each rank, a variable of its own

    def launcher(self, ranks):
        cases = "".join(f"{rank}) export {text};; " for rank, text in enumerate(self.by_rank))
        script = f'case $OMPI_COMM_WORLD_RANK in {cases}esac; exec "$@"'
        return [*super().launcher(ranks), "sh", "-c", script, "sh"]

    def few_frames(self):
        return self.write_frames("few.xyz", frames_of(EXAMPLE / "train.xyz")[:4])

    def predict(self, **options):
        case = REFERENCE / "smallest"
        frames = self.write_frames("frames.xyz", frames_of(case / "frames.xyz")[1:])
        return self.run_program("nep_predict", case / "nep.txt", frames, **options)

    def test_each_rank_gets_a_gpu_of_its_own_among_those_that_it_sees(self):
        for visible, expected in (("01 23 01 23", "0213"), ("01 0", "10")):
            self.by_rank = tuple(f"NEP_STANDIN_VISIBLE={gpus}" for gpus in visible.split())
            output = self.predict(ranks=len(expected))
            self.assertEqual(re.findall(r"stand-in (\d)", output), list(expected))
            self.assertNotIn("idle", output)

    def test_more_ranks_than_gpus_are_refused(self):
        for gpus, ranks in ((2, 3), (1, 2)):
            env = {"NEP_STANDIN_GPUS": str(gpus)}
            output = self.train("", ranks=ranks, env=env, status=1)
            self.assert_one_error(output, f"--ntasks-per-node={gpus}")

    def test_a_gpu_without_code_in_the_build_is_named(self):
        self.by_rank = ("NEP_STANDIN_FAULT=", "NEP_STANDIN_FAULT=no_code")
        output = self.train("", ranks=2, status=1)
        self.assert_one_error(output, "stand-in 1", "no kernel image", "ARCHITECTURES=75")

    def test_one_ranks_fault_is_printed_and_ends_the_job_without_a_time_out(self):
        options = {"frames": self.few_frames(), "env": {"NEP_DIST_TIMEOUT_MIN": "1"}, "status": 1}
        for fault, text in (("crash", "illegal memory access"), ("capture", "invalid config")):
            self.by_rank = ("NEP_STANDIN_FAULT=", f"NEP_STANDIN_FAULT={fault}")
            output = self.train("epoch 1\n", "-o", fault, ranks=2, **options)
            self.assert_one_error(output, "rank 1 on", text)

    def test_a_gpu_that_disagrees_with_the_cpu_is_an_error(self):
        options = {"env": {"NEP_STANDIN_FAULT": "wrong"}, "status": 1}
        output = self.train("epoch 1\n", frames=self.few_frames(), **options)
        self.assert_one_error(output, "the GPU's gradient disagrees with the CPU's")
        self.assertFalse((self.folder / "output/nep.txt").exists())
        self.assert_one_error(self.predict(**options), "the GPU's prediction disagrees")

    def test_a_run_that_fills_the_gpu_ends_with_its_prediction(self):
        frames = self.write_frames("many.xyz", frames_of(EXAMPLE / "train.xyz") * 2)
        env = {"NEP_STANDIN_MEMORY": "1000000"}
        output = self.train("epoch 1\nbatch 8\n", frames=frames, env=env)
        self.assertIn("since the rest fill the memory", output)
        rows = table(self.folder / "output/energy_train.out")
        self.assertEqual(len(rows), len(frames_of(frames)))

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
