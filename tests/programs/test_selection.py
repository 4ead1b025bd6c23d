"""nep_select. backend_checks.py has what each back end must do."""

import math
import random

from support import EXAMPLE, SMALL_MODEL, ProgramTest, frames_of, main, rattled, table, tsv


class Selection(ProgramTest):
    def setUp(self):
        super().setUp()
        self.frames = frames_of(EXAMPLE / "train.xyz")
        self.train("epoch 10\n")
        self.random = random.Random(1)

    def select(
        self, pool, *arguments, train=EXAMPLE / "train.xyz", model="output/nep.txt", **options
    ):
        path = self.write_frames("pool.xyz", pool)
        return self.run_program("nep_select", model, train, path, *arguments, **options)

    def column(self, name, file="selection/grades.tsv"):
        return [float(row[name]) for row in tsv(self.folder / file)]

    def picks(self, folder="selection"):
        return [int(number) - 1 for number in self.column("frame", f"{folder}/picks.tsv")]

    def test_training_frames_are_inside_also_past_the_sample(self):
        for sample, ranks in ((32768, 1), (100, 1), (100, 3)):
            folder = f"{sample}-{ranks}"
            output = self.select(self.frames, "--sample", sample, "-o", folder, ranks=ranks)
            self.assertEqual("Pass 1" in output, sample == 100)
            self.assertAlmostEqual(
                max(self.column("grade", f"{folder}/grades.tsv")), 1, delta=0.0101
            )
            self.assertEqual(self.read(f"{folder}/selected.xyz"), b"")

    def test_picks_are_copied_and_near_copies_are_dropped(self):
        strange = [rattled(frame, 0.45, self.random) for frame in self.frames[:4]]
        copies = [rattled(frame, 2e-4, self.random) for frame in strange for _ in range(5)]
        pool = self.frames[:10] + strange + copies + strange
        for ranks in (1, 3):
            self.select(pool, "-o", ranks, "--min-grade", 1.2, ranks=ranks)
        picks = self.picks("1")
        origins = [None] * 10 + [0, 1, 2, 3] + [i // 5 for i in range(20)] + [0, 1, 2, 3]
        self.assertEqual(sorted(origins[i] for i in picks), [0, 1, 2, 3])
        self.assertEqual(frames_of(self.folder / "1/selected.xyz"), [pool[i] for i in picks])
        self.assertEqual(self.picks("3"), picks)

    def test_it_says_when_the_pool_has_little_left_to_teach(self):
        familiar = [rattled(frame, 0.002, self.random) for frame in self.frames]
        self.assertIn("little left to teach", self.select(familiar))
        strange = [rattled(frame, 0.3, self.random) for frame in self.frames[:8]]
        for options in ((), ("--max-grade", 1.5)):
            self.assertNotIn("little left", self.select(familiar + strange, *options))

    def test_the_count_and_the_bounds_limit_the_picks(self):
        pool = [rattled(frame, 0.02 * i, self.random) for i, frame in enumerate(self.frames[:25])]
        self.select(pool, "--count", 3)
        grades = self.column("grade")
        self.assertEqual(len(self.picks()), 3)
        self.assertEqual(grades[self.picks()[0]], max(grades))
        self.assertGreater(sum(grades[15:]) / 10, 3 * sum(grades[:10]) / 10)

        low, high = sorted(grades)[12] * 1.001, sorted(grades)[20] * 1.001
        self.select(pool, "--min-grade", low, "--max-grade", high)
        self.assertGreater(len(self.picks()), 0)
        self.assertTrue(all(low < grades[i] <= high for i in self.picks()))
        output = self.select(pool, "--min-grade", 3, "--max-grade", 2, status=1)
        self.assert_one_error(output, "--max-grade")

    def test_the_set_is_kept_for_the_same_model_and_frames_only(self):
        pool = [rattled(frame, 0.2, self.random) for frame in self.frames[:5]]
        self.assertIn("Built", self.select(pool))
        grades = self.read("selection/grades.tsv")
        self.assertIn("Using the active set", self.select(pool, ranks=2))
        self.assertEqual(self.read("selection/grades.tsv"), grades)

        fewer = self.write_frames("fewer.xyz", self.frames[:30])
        self.assertIn("other training frames", self.select(pool, train=fewer))
        self.train("epoch 2\n", "-o", "other")
        output = self.select(pool, "--no-asi", train=fewer, model="other/nep.txt")
        self.assertIn("another model", output)
        self.assertFalse((self.folder / "selection/active_set.asi").exists())
        kept = self.folder / "selection/active_set.bin"
        kept.write_bytes(kept.read_bytes()[:-9])
        self.assertIn("damaged", self.select(pool, train=fewer, model="other/nep.txt"))

    def test_another_sample_gets_another_set(self):
        self.select(self.frames[:1])
        self.assertIn("another --sample", self.select(self.frames[:1], "--sample", 100))
        self.assertIn("Using the active set", self.select(self.frames[:1], "--sample", 100))

    def test_a_training_frame_is_never_picked(self):
        reordered = self.frames[3][:2] + self.frames[3][:1:-1]
        pool = [*self.frames[:3], reordered, rattled(self.frames[0], 0.05, self.random)]
        output = self.select(pool, "--min-grade", 0, ranks=2)
        self.assertEqual(self.picks(), [4])
        self.assertIn("Passed over 4 frames that the training set has", output)

    def test_collapsed_frames_are_passed_over(self):
        def with_a_pair_at(distance, frame):
            frame = rattled(frame, 0.05, self.random)
            _, x, *rest = frame[2].split()
            frame[3] = " ".join([frame[3].split()[0], str(float(x) + distance), *rest]) + "\n"
            return frame

        pool = [with_a_pair_at(0.6, self.frames[0]), rattled(self.frames[1], 0.2, self.random)]
        self.assertIn("Passed over 1 collapsed frame", self.select(pool, "--min-grade", 0, ranks=2))
        self.assertEqual(self.picks(), [1])
        self.select(pool, "--keep-collapsed")
        self.assertEqual(self.picks()[0], 0)
        self.assertAlmostEqual(self.column("shortest_distance", "selection/picks.tsv")[0], 0.6, 5)

        trained = self.write_frames("t.xyz", [*self.frames, with_a_pair_at(0.7, self.frames[0])])
        self.assertNotIn("collapsed", self.select(pool, train=trained))

    def test_a_large_pick_brings_its_near_copy_inside(self):
        def sheet(shift):
            draw = random.Random(2)
            rows = [
                f"Si {2.4 * x + draw.uniform(-0.3, 0.3) + shift} {2.4 * y} {draw.uniform(-1, 1)}\n"
                for x in range(50)
                for y in range(50)
            ]
            return [f"{len(rows)}\n", "\n", *rows]

        self.select([sheet(0), sheet(1)], "--min-grade", 3)
        self.assertGreater(min(self.column("grade")), 30)
        self.assertEqual(len(self.picks()), 1)

    def test_an_input_is_never_overwritten(self):
        self.select([rattled(self.frames[0], 0.4, self.random)])
        before = self.read("selection/selected.xyz")
        arguments = ("output/nep.txt", EXAMPLE / "train.xyz", "selection/selected.xyz")
        self.assert_one_error(self.run_program("nep_select", *arguments, status=1), "is an input")
        self.assertEqual(self.read("selection/selected.xyz"), before)

    def test_very_few_training_atoms_and_an_untrained_element(self):
        def dimer(second, distance):
            return ["2\n", "\n", "Si 0 0 0\n", f"{second} {distance} 0 0\n"]

        train = self.write_frames("dimers.xyz", [dimer("Si", 2.3)] * 200)
        self.select([dimer("Si", 2.3), dimer("Si", 2.0), dimer("C", 1.9)], train=train)
        same, shorter, foreign = self.column("grade")
        self.assertLess(same, 1.0101)
        self.assertTrue(5 < shorter < foreign == math.inf)
        self.assertEqual(self.picks(), [2, 1])

    def test_the_asi_file_gives_the_same_gamma_by_gpumds_formula(self):
        # One frame of another composition gives the model a neuron for its offsets.
        odd = [
            *self.frames[0][:2],
            *("Si " + line.split(None, 1)[1] for line in self.frames[0][2:]),
        ]
        train = self.write_frames("mixed.xyz", [odd, *self.frames[1:]])
        self.run_program(
            "nep_train", self.write("b.in", SMALL_MODEL + "epoch 5\n"), train, "-o", "b"
        )
        pool = [rattled(frame, 0.3, self.random) for frame in self.frames[:3]]
        self.select(pool, train=train, model="b/nep.txt", ranks=2)
        self.run_program("nep_predict", "b/nep.txt", "pool.xyz", "--descriptors", "atom")
        descriptors = iter(table(self.folder / "prediction/descriptor.out"))

        lines = self.read("b/nep.txt").decode().splitlines()
        neurons, numbers = int(lines[5].split()[1]), [float(x) for x in lines[6:]]
        words = self.read("selection/active_set.asi").decode().split()
        size = int(words[1])
        block, width = 3 + size * size, size // neurons - 2
        self.assertEqual((words[0], words[block], len(words)), ("Si", "C", 2 * block))

        def gamma(kind, q):
            network, features = numbers[kind * size :], []
            for n in range(neurons):
                weighted = sum(w * x for w, x in zip(network[n * width :], q))
                h = math.tanh(weighted - network[neurons * width + n])
                g = network[neurons * (width + 1) + n] * (1 - h * h)
                features += [*(g * x for x in q), -g, h]
            matrix = [float(x) for x in words[kind * block + 3 : (kind + 1) * block]]
            return max(
                abs(sum(b * m for b, m in zip(features, matrix[j::size]))) for j in range(size)
            )

        for frame, expected in zip(pool, self.column("gamma")):
            found = max(gamma(int(line[0] == "C"), next(descriptors)) for line in frame[2:])
            self.assertAlmostEqual(found / expected, 1, delta=0.02)


if __name__ == "__main__":
    main()
