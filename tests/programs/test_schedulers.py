"""What batch systems do to a job: late signals, suspension, and interactive shells."""

import os
import pty
import shlex
import signal
import subprocess
import time

from support import EXAMPLE, SMALL_MODEL, STOPPED_EARLY, ProgramTest, main, rank_processes

ENDLESS = "epoch 1000000\n"


class Schedulers(ProgramTest):
    def start_endless(self, **options):
        process = self.start_training(ENDLESS, "--checkpoint-every", "0.1s", **options)
        self.wait_until((self.folder / "output/nep.txt").exists, process)
        return process

    def test_terms_until_the_very_end_leave_the_status_of_an_early_stop(self):
        process = self.start_endless(ranks=2)
        handles = [os.pidfd_open(rank) for rank in rank_processes(process).values()]
        while handles and process.poll() is None:
            for handle in list(handles):
                try:
                    signal.pidfd_send_signal(handle, signal.SIGTERM)
                except ProcessLookupError:
                    handles.remove(handle)
                    os.close(handle)
            time.sleep(0.0005)
        self.finish(process, STOPPED_EARLY)

    def test_a_job_that_was_suspended_for_longer_than_the_time_out_goes_on(self):
        process = self.start_endless(ranks=2, env={"NEP_DIST_TIMEOUT_MIN": "0.05"})
        ranks = rank_processes(process)
        # Rank 0 is waiting for rank 1 when it is stopped, and still is when it wakes.
        for rank, number, pause in (
            (1, signal.SIGSTOP, 0.5),
            (0, signal.SIGSTOP, 3.2),
            (0, signal.SIGCONT, 0.5),
            (1, signal.SIGCONT, 0),
        ):
            os.kill(ranks[rank], number)
            time.sleep(pause)
        process.send_signal(signal.SIGUSR1)
        self.finish(process, STOPPED_EARLY)

    def status_in_a_terminal(self, *shell_options, **variables):
        """As the first task of `srun --pty -n4`, bash leads a session with a terminal."""
        command = [self.programs / "nep_train", self.write("nep.in", SMALL_MODEL + "epoch 1\n")]
        command += [EXAMPLE / "train.xyz", "--fresh", "--device", "cpu", "--threads", "1"]
        script = f"{shlex.join(map(str, command))} >log 2>&1; exit $?"
        ends = pty.openpty()
        for end in ends:
            self.addCleanup(os.close, end)
        return subprocess.run(
            ["setsid", "--wait", "--ctty", "bash", "--norc", *shell_options, "-c", script],
            stdin=ends[1],
            stderr=ends[1],
            cwd=self.folder,
            env={**os.environ, "SLURM_STEP_NUM_TASKS": "4", "SLURM_PTY_PORT": "1", **variables},
            check=False,
        ).returncode

    def test_a_command_typed_in_an_interactive_step_is_one_rank(self):
        for variables in ({}, {"PMIX_RANK": "0"}):
            self.assertEqual(self.status_in_a_terminal("-i", **variables), 0, self.read("log"))

    def test_the_tasks_of_an_interactive_step_are_still_refused_as_separate_copies(self):
        self.assertEqual(self.status_in_a_terminal(), 1)
        self.assertIn(b"separate copies", self.read("log"))
        env = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PTY_PORT": "1"}
        output = self.train("", env=env, status=1, start_new_session=True)
        self.assert_one_error(output, "separate copies")


if __name__ == "__main__":
    main()
