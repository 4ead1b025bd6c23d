"""Stopping, resuming, and what may go wrong in between."""

import os
import random
import resource
import shutil
import signal
import time

from support import BUILD, EXAMPLE, STOPPED_EARLY, ProgramTest, frames_of, main, rank_processes

SANITIZED = "NEP_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()
LONG = "epoch 1200\nbatch 4\n"


class Resuming(ProgramTest):
    def stop_once(self, settings, *arguments, how=signal.SIGUSR1, **options):
        """Stops a run as soon as it has written a checkpoint of its own."""
        model = self.folder / "output/nep.txt"
        before = model.stat().st_ino if model.exists() else None
        every = ("--checkpoint-every", "0.1s")
        process = self.start_training(settings, *every, *arguments, **options)
        self.wait_until(lambda: model.exists() and model.stat().st_ino != before, process)
        process.send_signal(how)
        self.assertIn("Stopped early by signal", self.finish(process, STOPPED_EARLY))

    def test_signals_leave_a_model_and_the_same_command_ends_with_the_same_bits(self):
        settings = LONG + "stage2 1\nscheduler_patience 2\n"
        self.train(settings, "--swa", "-o", "unbroken")
        for how in (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT):
            self.stop_once(settings, "--swa", how=how)
        self.run_program("nep_predict", "output/nep.txt", EXAMPLE / "test.xyz")
        self.assertIn("Resuming after", self.train(settings, "--swa"))
        self.assert_same_files("unbroken", "output", ("nep.txt", "nep_best.txt", "loss.out"))

    def test_a_run_resumes_inside_an_epoch_and_on_other_ranks(self):
        frames = self.write_frames("many.xyz", frames_of(EXAMPLE / "train.xyz") * 150)
        self.train("epoch 2\nbatch 4\n", "-o", "unbroken", frames=frames)
        limit = ("--time-limit", "0.001s")
        self.train("epoch 2\nbatch 4\n", *limit, frames=frames, status=STOPPED_EARLY)
        output = self.train("epoch 2\nbatch 4\n", frames=frames, ranks=5)
        self.assertRegex(output, r"Resuming after 0 epochs and [1-9]\d* steps")
        self.assertIn("Keeping the checkpoint's global batch of 4", output)
        self.assert_same_files("unbroken", "output")

    def test_slurms_deadline_stops_the_run(self):
        env = {"SLURM_JOB_END_TIME": str(int(time.time()) + 2)}
        self.assertIn("time limit", self.train("epoch 1000000\n", env=env, status=STOPPED_EARLY))

    def test_kill_9_at_random_moments_loses_nothing(self):
        self.train(LONG, "-o", "unbroken")
        moments = random.Random(1)
        for _ in range(15):
            process = self.start_training(LONG, "--checkpoint-every", "0.001s")
            time.sleep(moments.uniform(0, 0.2))
            process.kill()
            process.wait()
            if (self.folder / "output/nep.txt").exists():
                self.run_program("nep_predict", "output/nep.txt", EXAMPLE / "test.xyz")
        self.train(LONG)
        self.assert_same_files("unbroken", "output")

    def test_a_damaged_checkpoint_falls_back_to_the_one_before(self):
        self.train(LONG, "-o", "unbroken")
        self.stop_once(LONG)
        damaged = bytearray(self.read("output/checkpoint.bin"))
        damaged[len(damaged) // 2] ^= 1
        (self.folder / "output/checkpoint.bin").write_bytes(damaged)
        self.assertIn("is damaged", self.train(LONG))
        self.assert_same_files("unbroken", "output")

    def test_a_full_disk_is_an_error_and_spoils_nothing(self):
        self.train(LONG, "-o", "unbroken")
        self.stop_once(LONG)
        before = self.read("output/checkpoint.bin")
        output = self.train(
            LONG,
            status=1,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
            env={"TMPDIR": "/nonexistent"},  # or ThreadSanitizer's own file would meet the limit
        )
        self.assert_one_error(output, "cannot write the file")
        self.assertEqual(self.read("output/checkpoint.bin"), before)
        self.assertEqual(list(self.folder.glob("output/*partial*")), [])
        self.train(LONG)
        self.assert_same_files("unbroken", "output")

    def test_resume_names_a_checkpoint(self):
        self.train("epoch 40\n", "-o", "first")
        named = ("--resume", "first/checkpoint_before_decay.bin")
        self.assertIn("Resuming after", self.train("epoch 40\n", *named))
        self.assert_same_files("first", "output")


class EarlierResults(ProgramTest):
    def contents(self):
        return {p.name: p.read_bytes() for p in (self.folder / "output").iterdir() if p.is_file()}

    def test_a_finished_run_is_left_as_it_is(self):
        self.train("epoch 5\n")
        before = self.contents()
        self.assertIn("nothing was changed", self.train("epoch 5\n", ranks=2))
        self.assertEqual(self.contents(), before)

    def test_a_larger_epoch_extends_the_run_and_keeps_the_old_model(self):
        self.train("epoch 20\n")
        old_model, old_error = self.read("output/nep.txt"), self.rmse()
        self.assertRegex(self.train("epoch 200\n"), r"Resuming after [1-9]\d? epochs")
        self.assertEqual(self.read("output/nep_after_20_epochs.txt"), old_model)
        self.assertEqual(self.summary()["epochs"], 200)
        self.assertLess(self.rmse(), old_error)

    def test_other_settings_or_data_never_return_the_old_model(self):
        self.train("epoch 5\n")
        before = self.contents()
        frames = frames_of(EXAMPLE / "train.xyz")
        frames[3][2] = frames[3][2].rstrip() + "1\n"
        changed = {"frames": self.write_frames("changed.xyz", frames)}
        for settings, arguments, options, name in (
            ("epoch 5\nlr 0.1\n", (), {}, "lr: was"),
            ("epoch 4\n", (), {}, "epoch: was 5; now 4"),
            ("epoch 5\nbatch 3\n", (), {}, "global batch: was"),
            ("epoch 5\n", ("--seed", "7"), {}, "seed: was"),
            ("epoch 5\n", (), changed, "training data: was"),
        ):
            output = self.train(settings, *arguments, status=1, **options)
            self.assert_one_error(output, name, "--fresh", "--finetune")
        self.assertEqual(self.contents(), before)

    def test_a_peers_results_are_refused_and_fresh_moves_them_aside(self):
        (self.folder / "output").mkdir()
        self.write("output/nep_best.txt", "a week's work")
        self.assert_one_error(self.train("epoch 1\n", status=1), "already holds results", "--fresh")
        self.train("epoch 1\n", "--fresh", frames="absent.xyz", status=1)
        self.assertEqual(self.read("output/nep_best.txt"), b"a week's work")
        self.train("epoch 1\n", "--fresh")
        self.assertEqual(self.read("output/earlier-1/nep_best.txt"), b"a week's work")

    def test_inputs_and_results_are_never_overwritten(self):
        frames = shutil.copy(EXAMPLE / "train.xyz", self.folder)
        self.train("epoch 1\n", "-o", ".", "--valid-ratio", "0.2", frames=frames, status=1)
        self.train("epoch 1\n", "-o", ".", "--fresh", frames=frames)
        self.assertEqual(self.read("train.xyz"), (EXAMPLE / "train.xyz").read_bytes())
        self.assertIn(b"epoch 1", self.read("nep.in"))
        output = self.train("", "-o", ".", "--fresh", "--finetune", "nep.txt", status=1)
        self.assert_one_error(output, "is an input")
        output = self.run_program("nep_predict", "-o", ".", status=1)
        self.assert_one_error(output, "belongs to a training run")

    def test_fresh_keeps_the_earlier_runs_frames(self):
        self.train("epoch 1\n")
        self.train("epoch 1\n", "--fresh", "--valid-ratio", "0.2")
        whole = (EXAMPLE / "train.xyz").read_bytes()
        self.assertEqual(self.read("output/earlier-1/train.xyz"), whole)
        self.assertLess(len(self.read("output/train.xyz")), len(whole))

    def test_the_folder_stays_true_when_frames_are_appended(self):
        original = (EXAMPLE / "train.xyz").read_text().replace("\n8\n", "\n\n8\n")
        for ranks in (1, 3):
            frames = self.write("mine.xyz", original)
            self.train("epoch 1\n", "--fresh", frames=frames, ranks=ranks)
            frames.write_text(original * 2)
            self.assertEqual(self.read("output/train.xyz").decode(), original)

    def test_the_final_errors_are_of_the_frames_that_were_trained_on(self):
        self.train(LONG, "-o", "unchanged")
        for folder in ("output", "."):
            frames = shutil.copy(EXAMPLE / "train.xyz", self.folder)
            process = self.start_training(LONG, "-o", folder, frames=frames)
            self.wait_until((self.folder / folder / "loss.out").exists, process)
            shutil.copy(EXAMPLE / "test.xyz", frames)
            self.finish(process)
            self.assert_same_files("unchanged", folder, ["force_train.out"])
        self.assertEqual(list(self.folder.glob(".*.xyz")), [])

    def test_a_users_file_in_the_folder_is_not_overwritten(self):
        split = ("--valid-ratio", "0.25")
        self.train("epoch 2\n", *split)
        shutil.copy(EXAMPLE / "train.xyz", self.folder / "output/test.xyz")
        self.assertIn("test.xyz is not this run's", self.train("epoch 4\n", *split))
        self.assertEqual(self.read("output/test.xyz"), (EXAMPLE / "train.xyz").read_bytes())
        self.assertEqual(self.summary()["errors"]["test"]["frames"], 16)

    def test_a_requeued_job_with_fresh_goes_on(self):
        self.train("epoch 4\n", "-o", "unbroken")
        self.train("epoch 2\n")
        job = ("epoch 4\n", "--fresh", "--time-limit", "0.001s")
        for _ in range(3):  # an epoch each
            output = self.train(*job, status=STOPPED_EARLY)
        self.assertIn("Resuming after 2 epochs", output)
        self.train("epoch 4\n", "--fresh")
        self.assert_same_files("unbroken", "output")
        self.assertEqual([p.name for p in self.folder.glob("output/earlier-*")], ["earlier-1"])
        self.assertNotIn("Resuming", self.train(*job, status=STOPPED_EARLY))
        self.assertNotIn("Resuming", self.train("epoch 4\nlr 0.02\n", "--fresh"))

    def test_two_jobs_cannot_share_a_folder(self):
        first = self.start_training("epoch 1000000\n")
        self.wait_until((self.folder / "output/checkpoint.bin").exists, first)
        self.assert_one_error(self.train("epoch 1000000\n", status=1), "another job")


class Launching(ProgramTest):
    def test_a_stopped_rank_ends_the_job_and_is_named(self):
        for variable in ("NEP_DIST_TIMEOUT_MIN", "TORCHNEP_DIST_TIMEOUT_MIN"):
            folder = ("-o", variable)
            process = self.start_training(
                "epoch 1000000\n", *folder, ranks=3, env={variable: "0.06"}
            )
            self.wait_until((self.folder / variable / "element_pairs.tsv").exists, process)
            os.kill(rank_processes(process)[1], signal.SIGSTOP)
            self.assert_one_error(self.finish(process, 3), "timed out", "no sign of rank 1 on")

    def test_a_dead_rank_ends_the_job(self):
        process = self.start_training("epoch 1000000\n", ranks=2)
        self.wait_until((self.folder / "output/checkpoint.bin").exists, process)
        os.kill(rank_processes(process)[1], signal.SIGKILL)
        self.assertIn("rank 1", self.finish(process, 128 + signal.SIGKILL))

    def test_separate_copies_are_refused_with_the_right_launch_line(self):
        output = self.train("", env={"SLURM_STEP_NUM_TASKS": "4"}, status=1)
        self.assert_one_error(output, "srun --mpi=pmix nep_train")
        output = self.train("", env={"WORLD_SIZE": "4"}, status=1)
        self.assert_one_error(output, "mpirun -np 4 nep_train")

    def test_what_cannot_fit_is_refused_with_the_ranks_that_would_do(self):
        frames = self.write_frames("many.xyz", frames_of(EXAMPLE / "train.xyz") * 100)
        output = self.train("", "--memory", "2M", frames=frames, status=1)
        self.assertRegex(output, r"error: .*at least \d+ ranks")

    def test_the_memory_plan_keeps_within_ulimit_v(self):
        frames = self.write_frames("many.xyz", frames_of(EXAMPLE / "train.xyz") * 100)
        limit = 500 << 20
        if SANITIZED:
            self.skipTest("a sanitizer reserves more addresses than any limit allows")
        output = self.train(
            "epoch 1\ncutoff 8 4\nbasis_size 16 16\nl_max 4 2 0\n",
            frames=frames,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)),
        )
        self.assertIn("frames are rebuilt for each batch", output)

    def test_a_usage_error_is_printed_once(self):
        self.assert_one_error(self.train("", "--sede", "3", ranks=2, status=2), "--sede")


if __name__ == "__main__":
    main()
