"""A larger `epoch`, --resume, and the checkpoints of earlier releases."""

import itertools
import shutil

from support import EXAMPLE, ROOT, STOPPED_EARLY, ProgramTest, frames_of, main, table

FORMAT_1 = ROOT / "tests/data/checkpoint-1"


class Extending(ProgramTest):
    def test_an_extended_run_is_as_good_as_the_direct_one(self):
        schedulers = ("linear", "cosine", "plateau", "step")
        for scheduler, stage2, swa in itertools.product(schedulers, (0, 1), ((), ("--swa",))):
            with self.subTest(scheduler=scheduler, stage2=stage2, swa=swa):
                settings = f"lr_scheduler {scheduler}\nstage2 {stage2}\n"
                self.train(settings + "epoch 120\n", *swa, "--fresh", "-o", "direct")
                self.train(settings + "epoch 12\n", *swa, "--fresh")
                output = self.train(settings + "epoch 120\n", *swa)
                self.assertRegex(output, r"Resuming after (6|12) epochs")
                self.assertEqual("Stage 2 begins after epoch 60" in output, bool(stage2))
                self.assertLess(self.rmse(), 1.3 * self.rmse("direct"))

    def test_the_average_holds_only_the_longer_runs_last_epochs(self):
        settings = "lr_scheduler cosine\nsave_potential 1\n"
        self.train(settings + "epoch 6\n", "--swa")
        self.train(settings + "epoch 18\n", "--swa")
        names = ("gen16", "gen17", "gen18", "average")
        last_c = [float(self.read(f"output/nep_{name}.txt").split()[-13]) for name in names]
        self.assertAlmostEqual(last_c[3], sum(last_c[:3]) / 3, 6)

    def test_a_stage_that_was_asked_for_stays_where_it_is(self):
        self.train("stage2 1\nstart_stage2 3\nepoch 12\n")
        output = self.train("stage2 1\nstart_stage2 3\nepoch 40\n")
        self.assertIn("Resuming after 6 epochs", output)
        self.assertNotIn("Stage 2 begins", output)

    def test_resume_extends_the_named_checkpoint_wherever_it_lies(self):
        self.train("epoch 20\n", "-o", "first")
        shutil.copy(self.folder / "first/checkpoint.bin", self.folder / "alone.bin")
        self.train("epoch 40\n", "-o", "first")
        self.train("epoch 30\n", "--seed", "7")
        named = ("epoch 40\n", "--resume", "alone.bin")
        self.assert_one_error(self.train(*named, status=1), "did not begin from", "--fresh")
        self.assertIn("Resuming after 10 epochs", self.train(*named, "--fresh"))
        self.assert_same_files("first", "output")

    def test_a_requeued_job_with_resume_goes_on_from_its_own_checkpoint(self):
        self.train("epoch 4\n", "-o", "first")
        for fresh in ((), ("--fresh",)):
            job = (
                "epoch 20\n",
                "--resume",
                "first/checkpoint.bin",
                "--time-limit",
                "0.001s",
                *fresh,
            )
            for done in (2, 3):
                self.assertIn(
                    f"Resuming after {done} epochs", self.train(*job, status=STOPPED_EARLY)
                )


class Format1(ProgramTest):
    """Each folder has a run of release 0.1.0, stopped and finished; its README says how."""

    def cases(self):
        seven = ("Si", "Ge", "Sn", "Pb", "Ti", "Zr")
        mixed = [
            [line.replace("Si ", seven[i % 6] + " ") for line in frame]
            for i, frame in enumerate(frames_of(EXAMPLE / "train.xyz"))
        ]
        yield "plain", EXAMPLE / "train.xyz", ()
        yield "stage2-swa", EXAMPLE / "train.xyz", ("--swa",)
        yield "shared-steps", self.write_frames("mixed.xyz", mixed), ()

    def resume(self, name, frames, options, stored, more=""):
        """In a folder that holds the stored run."""
        output = self.folder / f"{name}-{stored}"
        shutil.copytree(FORMAT_1 / name / stored, output, dirs_exist_ok=True)
        nep_in = self.write("nep.in", (FORMAT_1 / name / "nep.in").read_text() + more)
        return output, self.run_program("nep_train", nep_in, frames, *options, "-o", output)

    def test_a_stopped_run_ends_as_it_did_in_that_release(self):
        for name, frames, options in self.cases():
            with self.subTest(name):
                folder, output = self.resume(name, frames, options, "stopped")
                self.assertIn("Resuming after 16 epochs", output)
                self.assertRegex(output, "huber_delta +off")
                rows, expected = table(folder / "loss.out"), table(FORMAT_1 / name / "loss.out")
                self.assertEqual(len(rows), len(expected))
                self.assertAlmostEqual(rows[16][3] / expected[16][3], 1, 3)
                self.assertAlmostEqual(rows[-1][3] / expected[-1][3], 1, delta=0.1)

    def test_a_finished_run_stays_finished_and_can_be_extended(self):
        for name, frames, options in self.cases():
            with self.subTest(name):
                self.assertIn(
                    "nothing was changed", self.resume(name, frames, options, "finished")[1]
                )
                epochs = len(table(FORMAT_1 / name / "loss.out"))
                _, output = self.resume(name, frames, options, "finished", f"epoch {4 * epochs}\n")
                self.assertIn(f"Resuming after {epochs // 2} epochs", output)
                self.assertEqual(f"begins after epoch {2 * epochs}" in output, name == "stage2-swa")

    def test_a_changed_setting_is_still_refused(self):
        shutil.copytree(FORMAT_1 / "plain/stopped", self.folder / "output")
        nep_in = self.write("nep.in", (FORMAT_1 / "plain/nep.in").read_text() + "lr 0.1\n")
        output = self.run_program("nep_train", nep_in, EXAMPLE / "train.xyz", status=1)
        self.assert_one_error(output, "lr: was 0.0151; now 0.1")

    def test_the_first_stored_checkpoints_resume(self):
        for number, stored in enumerate((FORMAT_1, FORMAT_1 / "defaults")):
            options = ("-o", number, "--resume", stored / "checkpoint.bin")
            output = self.run_program(
                "nep_train", stored / "nep.in", EXAMPLE / "train.xyz", *options
            )
            self.assertIn("Resuming after", output)
            self.assertLess(self.rmse(number), 0.2)


if __name__ == "__main__":
    main()
