"""A few wrong or extreme frames must not spoil the others, and narrow data must train."""

import math
import random
import statistics

from support import (
    EXAMPLE,
    ProgramTest,
    frames_of,
    main,
    table,
    with_labels_changed,
    with_virial_scaled,
)

TEST = ("--test", EXAMPLE / "test.xyz")
COLUMNS = "Properties=species:S:1:pos:R:3:forces:R:3"


def dimer(distance):
    """Model-labelled, by a Morse potential."""
    x = math.exp(-1.5 * (distance - 2.3))
    force = 9 * (x * x - x)
    comment = f"energy={3 * (x * x - 2 * x)} {COLUMNS}\n"
    return ["2\n", comment, f"Si 0 0 0 {-force} 0 0\n", f"Si {distance} 0 0 {force} 0 0\n"]


class BadFrames(ProgramTest):
    def setUp(self):
        super().setUp()
        self.frames = frames_of(EXAMPLE / "train.xyz")

    def train_on(self, frames, settings="", seed=1, **options):
        path = self.write_frames("frames.xyz", frames)
        return self.train(settings, *TEST, "--fresh", "--seed", seed, frames=path, **options)

    def median_errors(self, frames):
        errors = []
        for seed in (1, 2, 3):
            self.output = self.train_on(frames, seed=seed)
            errors.append([self.rmse(quantity=kind) for kind in ("energy", "force", "virial")])
        return [statistics.median(kind) for kind in zip(*errors)]

    def test_one_wrong_label_is_held_back_and_named(self):
        clean = self.median_errors(self.frames)
        self.assertNotIn("held back", self.output)
        for kind, frame in (
            ("energy", with_labels_changed(self.frames[20], energy=-1e5)),
            ("force", with_labels_changed(self.frames[20], force_factor=51.4)),
            ("virial", with_virial_scaled(self.frames[20], 160.2)),
        ):
            with self.subTest(kind):
                errors = self.median_errors([*self.frames[:20], frame, *self.frames[21:]])
                self.assertRegex(self.output, f"held back {kind} errors.* in 1 frame: frame 21 ")
                self.assertIn(f"held back {kind}".encode(), self.read("output/report.html"))
                for error, usual in zip(errors, clean):
                    self.assertLess(error, 1.4 * usual)

    def test_the_most_unusual_frame_gets_no_leeway_for_impossible_labels(self):
        self.train_on(self.frames)
        clean, first = self.rmse(), self.frames[0]  # it has the closest pair by far
        for frame in (
            with_virial_scaled(first, 1602.2),
            with_labels_changed(first, -1e5, 51.4),
        ):
            self.train_on([frame, *self.frames[1:]])
            self.assertLess(self.rmse(), 1.4 * clean)

    def test_every_eighth_virial_in_another_unit_is_held_back(self):
        self.train_on(self.frames)
        clean = self.rmse()
        self.frames[::8] = [with_virial_scaled(frame, 1602.2) for frame in self.frames[::8]]
        self.assertRegex(self.train_on(self.frames), "held back virial errors.* in 8 frames")
        self.assertLess(self.rmse(), 1.4 * clean)

    def test_saving_does_not_shift_the_typical_energies(self):
        spoilt = list(self.frames)
        spoilt[::10] = [with_labels_changed(frame, 60) for frame in spoilt[::10]]
        for frames, settings in (
            (self.frames + [dimer(0.5), dimer(0.6)], ""),
            (spoilt, "huber_delta 0.02 0.3 0.2\n"),
        ):
            self.train_on(frames, settings, ranks=2)
            before_saving = table(self.folder / "output/loss.out")[-2][6]
            self.assertLess(self.rmse(quantity="energy"), 1.2 * before_saving)

    def test_sound_extreme_frames_are_fitted(self):
        lone = ["1\n", f"energy=0 {COLUMNS}\n", "Si 0 0 0 0 0 0\n"]
        self.train_on(self.frames * 2 + [lone, dimer(1.5)])
        for predicted, label in table(self.folder / "output/energy_train.out")[-2:]:
            self.assertAlmostEqual(predicted, label, delta=0.5)
        row = table(self.folder / "output/force_train.out")[-1]
        self.assertAlmostEqual(row[0] / row[3], 1, delta=0.1)

    def test_a_stable_retry_is_kept_on_data_that_cannot_be_fitted(self):
        signs = random.Random(1)
        noisy = [with_labels_changed(f, 0, signs.choice((1, 1, -1))) for f in self.frames]
        output = self.train_on(noisy, "epoch 30\nlr 50\noptimizer adamw\n")
        self.assertIn("Rolling back", output)
        self.assertTrue((self.folder / "output/nep.txt").exists())

    def test_one_perfect_crystal_is_fitted_with_every_seed(self):
        nep_in = self.write("nep.in", "type 1 Fe\ncutoff 5 4\n")
        comment = (
            f'Lattice="2.9 0 0 0 2.9 0 0 0 2.7" energy=-16 virial="2 0 0 0 2 0 0 0 5" {COLUMNS}'
        )
        frames = self.write("bcc.xyz", f"2\n{comment}\nFe 0 0 0 0 0 0\nFe 1.45 1.45 1.35 0 0 0\n")
        for seed in range(1, 7):
            output = self.run_program("nep_train", nep_in, frames, "--fresh", "--seed", seed)
            self.assertNotIn("exploded", output)
            self.assertLess(self.rmse(quantity="stress", part="train"), 0.01)


if __name__ == "__main__":
    main()
