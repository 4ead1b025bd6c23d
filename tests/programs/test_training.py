import math
import re
import shutil

from support import (
    CASES,
    EXAMPLE,
    ProgramTest,
    frames_of,
    largest_difference,
    main,
    table,
    with_labels_changed,
)


class Training(ProgramTest):
    def test_the_example_trains_well_with_bare_commands_on_eight_ranks(self):
        for name in ("nep.in", "train.xyz", "test.xyz"):
            shutil.copy(EXAMPLE / name, self.folder)
        output = self.run_program("nep_train", ranks=8)
        self.assertEqual(output.count("Settings:"), 1)
        self.assertEqual(len(re.findall(r"Rank \d on ", output)), 8)
        self.assertEqual(self.read("output/output.log").decode().split(), output.split())
        self.assertLess(self.rmse(), 0.1)

    def test_four_ranks_of_two_train_as_one_rank_of_eight(self):
        for optimizer in ("soap", "adamw"):
            settings = f"optimizer {optimizer}\nepoch 2\n"
            self.train(settings + "batch 8\n", "-o", "one", "--fresh")
            self.train(settings + "batch 2\n", "-o", "four", "--fresh", ranks=4)
            self.assert_same_files("one", "four")

    def test_the_seed_alone_decides_the_bits(self):
        self.train("epoch 5\n", "-o", "a")
        self.train("epoch 5\n", "-o", "b", "--threads", "3")
        self.train("epoch 5\n", "-o", "c", "--seed", "2")
        self.assert_same_files("a", "b")
        self.assertNotEqual(self.read("a/nep.txt"), self.read("c/nep.txt"))

    def test_the_log_the_files_and_the_saved_model_agree(self):
        self.train("epoch 20\n")
        self.run_program("nep_predict", "output/nep.txt", EXAMPLE / "test.xyz")
        kinds = ("energy", "force", "virial", "stress")
        self.assert_same_files("output", "prediction", [f"{kind}_test.out" for kind in kinds])
        losses = table(self.folder / "output/loss.out")
        self.assertEqual([row[0] for row in losses], list(range(1, 21)))
        for column, (part, kind) in enumerate((p, k) for p in ("train", "test") for k in kinds):
            rows = table(self.folder / f"output/{kind}_{part}.out")
            half = len(rows[0]) // 2
            squares = [(row[i] - row[i + half]) ** 2 for row in rows for i in range(half)]
            rmse = math.sqrt(sum(squares) / len(squares))
            self.assertAlmostEqual(self.rmse(quantity=kind, part=part), rmse, 4)
            self.assertAlmostEqual(losses[-1][2 + column], rmse, 3)

    def test_the_model_does_not_depend_on_the_test_set(self):
        alone = shutil.copy(EXAMPLE / "train.xyz", self.folder / "alone.xyz")
        self.train("epoch 20\n", "-o", "with")
        self.train("epoch 20\n", "-o", "without", frames=alone)
        self.assert_same_files("with", "without", ["nep.txt"])

    def test_a_huge_energy_offset_trains_as_well_as_none(self):
        frames = frames_of(EXAMPLE / "train.xyz")
        shifted = self.write_frames("shifted.xyz", [with_labels_changed(f, -8e5) for f in frames])
        self.train("epoch 60\n", "-o", "plain")
        self.train("epoch 60\n", "-o", "shifted", frames=shifted)
        plain, far = (self.rmse(name, "energy", "train") for name in ("plain", "shifted"))
        self.assertLess(far, 1.5 * plain)

    def test_the_validation_split_is_written_and_is_the_same_on_any_ranks(self):
        self.train("epoch 2\nbatch 6\n", "--valid-ratio", "0.25", "-o", "one")
        self.train("epoch 2\nbatch 2\n", "--valid-ratio", "0.25", "-o", "three", ranks=3)
        self.assert_same_files("one", "three", ("train.xyz", "test.xyz", "nep.txt"))
        train, test = (frames_of(self.folder / "one" / name) for name in ("train.xyz", "test.xyz"))
        self.assertEqual(len(test), 16)
        self.assertEqual(sorted(train + test), sorted(frames_of(EXAMPLE / "train.xyz")))

    def test_saved_copies_can_carry_the_date(self):
        self.train("epoch 1\nsave_potential 1 1\n")
        (copy,) = (self.folder / "output").glob("nep_y*")
        self.assertRegex(copy.name, r"nep_y\d{4}_m\d\d_d\d\d_h\d\d_m\d\d_s\d\d_generation1.txt")

    def test_weight_averaging(self):
        self.train("epoch 18\nsave_potential 1\n", "--swa")
        self.assertEqual(self.read("output/nep.txt"), self.read("output/nep_average.txt"))
        names = ("gen16", "gen17", "gen18", "final", "average")
        last_c = [float(self.read(f"output/nep_{name}.txt").split()[-13]) for name in names]
        self.assertEqual(last_c[3], last_c[2])
        self.assertNotEqual(last_c[4], last_c[2])
        self.assertAlmostEqual(last_c[4], sum(last_c[:3]) / 3, 6)

    def test_the_huber_loss_withstands_bad_frames(self):
        frames = frames_of(EXAMPLE / "train.xyz")
        frames[::10] = [with_labels_changed(f, 3, -1) for f in frames[::10]]
        spoilt, test = self.write_frames("spoilt.xyz", frames), ("--test", EXAMPLE / "test.xyz")
        self.train("epoch 100\nhuber_delta off\n", "-o", "squares", *test, frames=spoilt)
        self.train("epoch 100\nhuber_delta 0.01 0.1 0.1\n", "-o", "huber", *test, frames=spoilt)
        self.assertLess(self.rmse("huber"), self.rmse("squares") / 2)

    def test_loss_controls_enter_the_loss_as_documented(self):
        weights = "lambda_e 2\nlambda_f 3\nlambda_v 5\nhuber_delta off\n"
        self.train(f"epoch 1\n{weights}type_weight 1 0.5\nforce_delta 2\nlambda_shear 3\n")
        symbols = [line.split()[0] for f in frames_of(EXAMPLE / "test.xyz") for line in f[2:]]
        energy, force, virial = (
            table(self.folder / f"output/{kind}_test.out") for kind in ("energy", "force", "virial")
        )
        expected = 2 * sum((p - r) ** 2 for p, r in energy) / len(energy)
        for symbol, row in zip(symbols, force):
            weight = (1 if symbol == "Si" else 0.25) * 2 / (2 + math.hypot(*row[3:]))
            expected += 3 * weight * math.dist(row[:3], row[3:]) ** 2 / (3 * len(force))
        for row in virial:
            squares = math.dist(row[:3], row[6:9]) ** 2 + 9 * math.dist(row[3:6], row[9:]) ** 2
            expected += 5 * squares / (6 * len(virial))
        self.assertAlmostEqual(table(self.folder / "output/loss.out")[-1][1] / expected, 1, 4)

    def test_a_run_of_a_few_steps_does_not_explode(self):
        for epochs in (1, 2, 3, 10):
            nep_in = self.write("nep.in", f"type 2 Pb Te\nepoch {epochs}\n")
            output = self.run_program("nep_train", nep_in, CASES / "clean.xyz", "--fresh")
            self.assertNotIn("exploded", output)

    def test_an_exploding_loss_is_rolled_back(self):
        self.assertIn("Rolling back", self.train("epoch 60\nlr 50\noptimizer adamw\n"))
        self.assertLess(self.rmse(), 1)

    def test_a_loss_that_keeps_exploding_names_frames_and_saves_no_model(self):
        output = self.train("epoch 20\nlr 1e12\n", status=1, ranks=2)
        self.assert_one_error(output, "keeps exploding", "train.xyz:", "(frame ")
        self.assertEqual(list(self.folder.glob("output/nep*.txt")), [])

    def test_pairs_that_never_meet_are_listed_and_share_coefficients(self):
        frames = frames_of(EXAMPLE / "train.xyz")
        frames[::2] = [[line.replace("C ", "Ge ") for line in frame] for frame in frames[::2]]
        output = self.train("type 3 Si C Ge\nepoch 5\n", frames=self.write_frames("a.xyz", frames))
        self.assertRegex(output, "never meet.*: C-Ge\n")
        numbers = [float(x) for x in self.read("output/nep.txt").splitlines()[6:]]
        of_carbon = numbers[-12 - 9 :][3:6]  # the last c, for each neighbour type
        self.assertAlmostEqual(of_carbon[2], (of_carbon[0] + of_carbon[1]) / 2, 6)

    def test_neighbour_counts_have_headroom(self):
        counts = []
        for settings in ("neighbor_headroom 1\n", "", "neighbor_headroom 1000\n"):
            self.train("epoch 1\n" + settings, "--fresh")
            counts.append(int(self.read("output/nep.txt").splitlines()[1].split()[3]))
        self.assertEqual(counts[1:], [math.ceil(1.5 * counts[0]), 819])

    def test_check_writes_nothing(self):
        self.assertIn("Estimate", self.train("epoch 5\n", "--check", ranks=2))
        self.assertEqual([path.name for path in self.folder.iterdir()], ["nep.in"])


class FineTuning(ProgramTest):
    def setUp(self):
        super().setUp()
        self.train("epoch 100\n", "-o", "parent")
        (self.folder / "nep.in").unlink()
        self.frames = frames_of(EXAMPLE / "train.xyz")

    def tune(self, frames, *arguments, settings=None, **options):
        files = [self.write_frames("new.xyz", frames)]
        if settings is not None:
            files.insert(0, self.write("tune.in", settings))
        arguments = ("--finetune", "parent/nep.txt", *arguments)
        return self.run_program("nep_train", *files, *arguments, **options)

    def test_it_starts_from_the_parent_on_another_energy_zero(self):
        shifted = [with_labels_changed(frame, 4000) for frame in self.frames]
        self.tune(shifted, settings="epoch 1\nlr 1e-12\n")
        forces = (table(self.folder / name / "force_train.out") for name in ("parent", "output"))
        self.assertLess(largest_difference(*forces), 1e-4)
        parent, child = (self.rmse(name, "energy", "train") for name in ("parent", "output"))
        self.assertAlmostEqual(parent, child, 5)

    def test_it_needs_no_nep_in_and_adds_elements(self):
        doped = [[*f[:2], f[2].replace("Si", "Ge"), *f[3:]] for f in self.frames[::2]]
        output = self.tune(self.frames[1::2] + doped)
        self.assertIn("Before fine-tuning", output)
        self.assertTrue(self.read("output/nep.txt").startswith(b"nep4 3 Si C Ge\n"))
        self.assertLess(self.rmse(part="train"), 1.5 * self.rmse("parent", part="train"))

    def test_it_keeps_the_elements_in_use_or_those_listed(self):
        silicon = [[line.replace("C ", "Si ") for line in frame] for frame in self.frames]
        self.tune(silicon, settings="epoch 1\n")
        self.assertTrue(self.read("output/nep.txt").startswith(b"nep4 1 Si\n"))
        self.tune(silicon, "--fresh", settings="type 2 C Si\nepoch 1\n")
        self.assertTrue(self.read("output/nep.txt").startswith(b"nep4 2 C Si\n"))

    def test_a_frozen_descriptor_stays_as_it_is(self):
        self.tune(self.frames, "--freeze-descriptor", settings="epoch 3\n")
        parent, child = (self.read(f"{name}/nep.txt").split() for name in ("parent", "output"))
        coefficients_and_scaler = 2 * 3 * 4 * 4 + 12
        self.assertEqual(parent[-coefficients_and_scaler:], child[-coefficients_and_scaler:])
        self.assertNotEqual(parent, child)

    def test_a_conflicting_size_is_an_error(self):
        output = self.tune(self.frames, settings="cutoff 4 3\nn_max 2 3\n", status=1)
        self.assert_one_error(output, "tune.in:2", "conflicts", "2 2")

    def test_a_wrong_unit_or_sign_stops_it(self):
        for factor, cause in ((23.06, "unit"), (0.0194, "unit"), (-1, "sign")):
            frames = [with_labels_changed(frame, 0, factor) for frame in self.frames]
            self.assert_one_error(self.tune(frames, status=1), f"wrong {cause}")

    def test_replay_limits_and_reports_forgetting(self):
        new = [with_labels_changed(frame, 40, 1.3) for frame in self.frames[:4]]
        test = ("--test", EXAMPLE / "test.xyz")
        self.tune(new, *test, "-o", "alone", settings="epoch 200\n")
        replay = ("--replay", EXAMPLE / "train.xyz")
        output = self.tune(new, *test, *replay, settings="epoch 30\n", ranks=2)
        self.assertIn("Forgetting:", output)
        self.assertLess(self.rmse(), self.rmse("alone"))
        self.assertLess(self.rmse(quantity="energy", part="replay_after"), 0.05)


if __name__ == "__main__":
    main()
