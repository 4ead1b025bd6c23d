"""Keywords of the peers' newer and older folders, and options that change what is trained."""

import re
import shutil
import unittest

from support import BUILD, EXAMPLE, ProgramTest, frames_of, largest_difference, main, table

STANDIN = BUILD / "tests/standin"


class Keywords(ProgramTest):
    def settings(self, text):
        self.output = self.train(text, "--fresh")
        return self.summary()["settings"]

    def test_gpumds_newest_keywords(self):
        self.settings("model nep\nnep_compile off\nseed -1\nlambda_d 0\nepoch 1\n")
        self.assertRegex(self.output, "Unused.*lambda_d, nep_compile, seed")
        for line, cause in (("model qnep1", "plain potentials"), ("lambda_d 1", "ediff.in")):
            self.assert_one_error(self.train(line + "\n", status=1), "nep.in:7", cause)

    def test_neppos_rates_and_form_of_loss(self):
        settings = self.settings("learning_rate 0.02 1e-4\nbatch 8\nlambda_e 2\nepoch 2\n")
        self.assertIn("neppo dialect", self.output)
        names = ("lr", "stop_lr", "lr_scheduler", "global batch", "lambda_e", "loss")
        expected = ["0.02", "0.0001", "cosine", "8", "60", "weighted mean squares"]
        self.assertEqual([settings[name] for name in names], expected)
        settings = self.settings("loss_form rmse\nlambda_e 2\nepoch 2\n")
        self.assertEqual([settings["lambda_e"], settings["loss"]], ["2", "weighted RMSEs"])

    def test_neppos_values_for_each_stage(self):
        stages = "generation 200 100 100\nepoch 8\nloss_form rmse\n"
        rates = "learning_rate 1e-2 1e-3 2e-3 2e-4 1e-4 1e-5\n"
        settings = self.settings(stages + rates + "lambda_e 1 5 9\nweight_decay 0.1 0.1 0\n")
        self.assertEqual(
            re.findall(r"Stage (\d) begins after epoch (\d)", self.output), [("2", "4"), ("3", "6")]
        )
        names = ("stage2_lr", "stage3_lambda_e", "stage3_weight_decay")
        self.assertEqual([settings[name] for name in names], ["0.002 to 0.0002", "9", "0"])
        self.assert_one_error(self.train(stages + "lambda_e 1 5\n", status=1), "3 stages")
        self.assert_one_error(self.train("lambda_e 1 5\n", status=1), "needs 1 value")

    def test_a_schedules_keyword_that_is_not_used_is_reported_and_not_listed(self):
        settings = self.settings(
            "epoch 1\nlr_scheduler linear\nlr_cos_restart 1\nscheduler_factor 0.5\n"
        )
        self.assertRegex(self.output, "Unused.*lr_cos_restart .*scheduler_factor ")
        self.assertNotIn("lr_cos_restart", settings)

    def test_a_restart_file_of_gpumd_is_named(self):
        self.write("nep.restart", "0 0.1\n")
        self.assertRegex(self.train("epoch 1\n"), "nep.restart.*from nothing.*--finetune")

    def test_a_zbl_table_with_three_terms(self):
        row = "1 2 0.33 2.55 0.09 0.29 0.58 0.59"
        self.write("zbl.in", f"{row}\n" * 3)
        self.train("zbl zbl.in\nepoch 1\n")
        self.assertEqual(
            self.read("output/nep.txt").decode().split()[-30:], f"{row} 0 0 ".split() * 3
        )

    def test_prediction_takes_version_3_and_writes_nothing_with_check(self):
        self.train("epoch 1\n", "-o", "trained")
        shutil.copy(self.folder / "trained/nep.txt", self.folder)
        self.assertIn("Nothing was saved", self.train("version 3\nprediction 1\n", "--check"))
        self.assertFalse((self.folder / "output").exists())
        self.train("version 3\nprediction 1\n")
        self.assert_same_files("trained", "output", ["force_train.out"])

    def test_both_layouts_of_the_model_predict_the_same(self):
        self.train("epoch 2\n")
        self.run_program("nep_predict", "output/nep_format1.txt", EXAMPLE / "test.xyz")
        forces = (table(self.folder / name / "force_test.out") for name in ("output", "prediction"))
        self.assertLess(largest_difference(*forces), 1e-5)


class OnTheCpu(ProgramTest):
    def setUp(self):
        super().setUp()
        self.few = frames_of(EXAMPLE / "train.xyz")[:4]
        self.frames = self.write_frames("few.xyz", self.few)

    def forces(self, folder):
        return table(self.folder / folder / "force_train.out")

    def test_import_q_scaler_changes_the_scales_and_not_the_predictions(self):
        self.train("epoch 2\n", "-o", "plain", frames=self.frames)
        lines = self.read("plain/nep.txt").decode().splitlines(keepends=True)
        self.write("nep.txt", "".join(lines[:-12]) + "0.5\n" * 12)
        self.train("epoch 2\nimport_q_scaler 1\n", frames=self.frames)
        self.assertEqual(self.read("output/nep.txt").split()[-12:], [b"0.5"] * 12)
        self.assertLess(largest_difference(self.forces("plain"), self.forces("output")), 1e-4)

    def test_fine_tune_starts_from_the_model_and_keeps_the_batch(self):
        self.train("epoch 2\n", "-o", "parent", frames=self.frames)
        line = "fine_tune parent/nep.txt nep.restart\n"
        self.train(line + "epoch 1\nlr 1e-12\n", frames=self.frames)
        self.assertLess(largest_difference(self.forces("parent"), self.forces("output")), 1e-4)
        output = self.train(line + "batch 2\n", "--check", frames=self.frames)
        self.assertRegex(output, "global batch +2\n")

    def test_a_virial_by_another_key_or_as_stress_in_gpa_trains_the_same_model(self):
        def as_stress(frame):
            a, b, c, d, e, f, g, h, i = map(
                float, re.search(r'Lattice="([^"]*)"', frame[1])[1].split()
            )
            volume = abs(a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g))
            virial = re.search(r'virial="([^"]*)"', frame[1])
            stress = " ".join(repr(-160.21766208 * float(x) / volume) for x in virial[1].split())
            return [frame[0], frame[1].replace(virial[0], f'stress="{stress}"'), *frame[2:]]

        renamed = [[line.replace("virial=", "dft_w=") for line in frame] for frame in self.few]
        self.train("epoch 2\n", "-o", "plain", frames=self.frames)
        for frames, option in (
            (renamed, ("--virial-key", "dft_w")),
            (map(as_stress, self.few), ("--stress-unit", "GPa")),
        ):
            self.train(
                "epoch 2\n", "--fresh", *option, frames=self.write_frames("other.xyz", frames)
            )
            virials = (
                table(self.folder / name / "virial_train.out") for name in ("plain", "output")
            )
            self.assertLess(largest_difference(*virials), 1e-4)


@unittest.skipUnless((STANDIN / "nep_train").exists(), "this build has no CUDA stand-in")
class OnTheCudaStandIn(OnTheCpu):
    programs = STANDIN
    device = "cuda"

    def test_the_log_says_when_more_gpus_will_not_help(self):
        for settings, says_so in (("epoch 1\n", True), ("epoch 1\nbatch 4\n", False)):
            output = self.train(settings, "--fresh", frames=self.frames)
            self.assertEqual("More GPUs will hardly help" in output, says_so)


if __name__ == "__main__":
    main()
