"""One body of tests for every back end. Each test_backend_*.py says which one it is."""

import random
import signal

from support import (
    EXAMPLE,
    PUBLIC_DATA,
    REFERENCE,
    STOPPED_EARLY,
    frames_of,
    largest_difference,
    rattled,
    table,
    tsv,
)

PREDICTED = {"energy": slice(0, 1), "force": slice(0, 3)}


class BackendChecks:
    def few_frames(self):
        return self.write_frames("few.xyz", frames_of(EXAMPLE / "train.xyz")[:12])

    def test_the_model_does_not_depend_on_the_ranks(self):
        frames = self.few_frames()
        self.train("epoch 2\nbatch 4\n", "-o", "one", frames=frames)
        self.train("epoch 2\nbatch 2\n", "-o", "two", frames=frames, ranks=2)
        self.assert_same_files("one", "two", ("nep.txt", "loss.out", "force_train.out"))

    def test_a_model_of_many_elements_does_not_depend_on_the_ranks(self):
        # It has over 2^16 parameters, so GPUs exchange only the pairs that a step holds.
        symbols = "H Li Be B C N O F Na Mg Al Si P S Cl K Ca Ti V Cr"
        elements = symbols.split()
        choices = random.Random(1)
        frames = frames_of(EXAMPLE / "train.xyz")[:12]
        for number, frame in enumerate(frames):
            present = [*(elements * 2)[2 * number :][:2], *choices.sample(elements, number % 4)]
            frame[2:] = [
                f"{present[i % len(present)]} {line.split(maxsplit=1)[1]}"
                for i, line in enumerate(frame[2:])
            ]
        self.write_frames("mixed.xyz", frames)
        model = f"type 20 {symbols}\ncutoff 4 3\nn_max 2 1\nbasis_size 11 8\n"
        for ranks in (1, 2):
            self.write("nep.in", f"{model}l_max 2 0 0\nneuron 6\nepoch 1\nbatch {4 // ranks}\n")
            output = self.run_program("nep_train", "nep.in", "mixed.xyz", "-o", ranks, ranks=ranks)
            self.assertRegex(output, r"shared steps +on")
        self.assert_same_files("1", "2")

    def test_rebuilt_frames_train_the_same_model_as_cached_ones(self):
        self.train("epoch 1\nbatch 8\n", "-o", "cached")
        output = self.train("epoch 1\nbatch 8\n", "-o", "rebuilt", "--memory", self.tight_memory)
        self.assertIn("frames are rebuilt for each batch", output)
        self.assert_same_files("cached", "rebuilt")

    def test_training_agrees_with_the_cpu(self):
        settings, frames = "epoch 3\nbatch 4\noptimizer adamw\n", self.few_frames()
        self.train(settings, "-o", "own", frames=frames)
        self.train(settings, "-o", "cpu", "--device", "cpu", "--threads", "2", frames=frames)
        own, cpu = (table(self.folder / name / "force_train.out") for name in ("own", "cpu"))
        self.assertLess(largest_difference(own, cpu), 1e-3)

    def test_a_rank_without_frames_takes_part(self):
        frame = self.write_frames("one.xyz", frames_of(EXAMPLE / "train.xyz")[:1])
        self.train("epoch 3\n", "-o", "one", frames=frame)
        self.train("epoch 3\n", "-o", "two", frames=frame, ranks=2)
        self.assert_same_files("one", "two")

    def test_prediction_files_do_not_depend_on_the_ranks(self):
        case = REFERENCE / "zbl"
        for ranks in (1, 2):
            arguments = (case / "nep.txt", case / "frames.xyz", "--descriptors", "atom")
            self.run_program("nep_predict", *arguments, "-o", ranks, ranks=ranks)
        names = [path.name for path in (self.folder / "1").glob("[!.]*")]
        self.assertEqual(len(names), 7)
        self.assert_same_files("1", "2", names)
        descriptors = table(self.folder / "2/descriptor.out")
        self.assertLess(largest_difference(descriptors, table(case / "descriptor.txt")), 1e-4)

    def test_grades_agree_with_the_cpu(self):
        frames = self.few_frames()
        self.train("epoch 3\n", "--device", "cpu", frames=frames)
        strange = [rattled(frame, 0.3, random.Random(1)) for frame in frames_of(frames)[:3]]
        arguments = (
            "output/nep.txt",
            frames,
            self.write_frames("pool.xyz", strange + frames_of(frames)),
        )

        def grades(*options, ranks=1):
            self.run_program("nep_select", *arguments, *options, ranks=ranks)
            return [float(row["grade"]) for row in tsv(self.folder / "selection/grades.tsv")]

        own = grades(ranks=2)
        self.assertGreater(min(own[:3]), 2)
        self.assertLess(max(own[3:]), 1.0101)
        for ours, expected in zip(own, grades("--device", "cpu", "--threads", "2")):
            self.assertAlmostEqual(ours / expected, 1, delta=0.02)

    def test_a_checkpoint_resumes_on_the_cpu(self):
        frames = self.few_frames()
        process = self.start_training("epoch 3000\nbatch 12\n", frames=frames)
        self.wait_until((self.folder / "output/element_pairs.tsv").exists, process)
        process.send_signal(signal.SIGUSR1)
        self.finish(process, STOPPED_EARLY)
        output = self.train("epoch 3000\nbatch 12\n", "--device", "cpu", frames=frames)
        self.assertIn("Resuming after", output)
        self.assertLess(self.rmse(part="train"), 0.2)


class PublishedChecks:
    """Needs ../shared/data."""

    def test_predictions_match_the_published_files(self):
        sets = {"MoSi2N4": ("train", "test"), "MoS2": ("train",)}
        sets |= {"PbTe-25": ("train",), "PbTe-325": ("test",)}
        for name, parts in sets.items():
            for part in parts:
                source = PUBLIC_DATA / name
                self.run_program("nep_predict", source / "nep.txt", source / f"{part}.xyz")
                for quantity, tolerance in (("energy", 2e-5), ("force", 3e-4)):
                    file = f"{quantity}_{part}.out"
                    ours, theirs = table(self.folder / "prediction" / file), table(source / file)
                    self.assertEqual(len(ours), len(theirs))
                    columns = PREDICTED[quantity]
                    pairs = [p for a, b in zip(ours, theirs) for p in zip(a[columns], b[columns])]
                    print(f"{name} {file}: {largest_difference(ours, theirs, columns):.3g}")
                    # Six digits give a force of 10 eV/Å or more only to 5e-5. One such force of
                    # MoSi2N4 is 3.1e-4 from NEP_CPU's own result in double.
                    worst = max(abs(a - b) - (5e-5 if abs(b) >= 10 else 0) for a, b in pairs)
                    self.assertLess(worst, tolerance)
