import math
import os
import re
import statistics
import subprocess

from support import BUILD, EXAMPLE, REFERENCE, ProgramTest, frames_of, main, table, tsv

CRYSTAL = '2\nLattice="0 2.18 2.18 2.18 0 2.18 2.18 2.18 0"\nSi 0 0 0\nC 1.09 1.09 1.09\n'
DIMER = "2\n\nSi 0 0 0\nC 1.7 0 0\n"


def positions(frame):
    return [[float(word) for word in line.split()[1:4]] for line in frame[2:]]


def lattice(frame):
    return [float(word) for word in re.search(r'Lattice="([^"]*)"', frame[1])[1].split()]


class Exploring(ProgramTest):
    def explore(self, arguments, **options):
        return self.run_program("nep_explore", *arguments.split(), **options)

    def column(self, name, folder="exploration"):
        return [float(row[name]) for row in tsv(self.folder / folder / "pool.tsv")]

    def pool(self, folder="exploration"):
        return frames_of(self.folder / folder / "pool.xyz")


class WithAModel(Exploring):
    def setUp(self):
        super().setUp()
        self.train("epoch 30\nzbl 1.5\n")
        self.write("crystal.xyz", CRYSTAL)
        self.write_frames("start.xyz", frames_of(EXAMPLE / "test.xyz")[:3])

    def test_the_pool_depends_on_the_seed_and_not_on_ranks_or_threads(self):
        command = "output/nep.txt start.xyz --steps 130 --every 60 --copies 2 --rattle 0.02"
        self.assertIn("Wrote 12 frames", self.explore(command))
        self.explore(command + " -o ranks", ranks=4)
        self.explore(command + " -o threads --threads 2")
        for folder in ("ranks", "threads"):
            self.assert_same_files("exploration", folder, ("pool.xyz", "pool.tsv"))
        self.explore(command + " -o seed --seed 2")
        geometries = {tuple(frame[2:]) for frame in self.pool() + self.pool("seed")}
        self.assertEqual(len(geometries), 24)

    def test_the_table_follows_the_ramps_and_describes_the_pool(self):
        self.explore(
            "output/nep.txt crystal.xyz --min-atoms 50 --temperature 200:600 --volume 1:0.9 "
            "--steps 400 --every 100 --friction 100"
        )
        self.assertEqual(self.column("target_temperature"), [300, 400, 500, 600])
        for share, volume in zip((0.975, 0.95, 0.925, 0.9), self.column("volume")):
            self.assertAlmostEqual(volume, share * 2.18**3, 3)
        self.assertAlmostEqual(statistics.mean(self.column("temperature")), 450, delta=80)

        self.run_program("nep_predict", "output/nep.txt", "exploration/pool.xyz")
        energies = table(self.folder / "prediction/energy_pool.out")
        stresses = table(self.folder / "prediction/stress_pool.out")
        for row, energy, stress in zip(
            tsv(self.folder / "exploration/pool.tsv"), energies, stresses
        ):
            self.assertAlmostEqual(float(row["potential_energy"]), energy[0], 5)
            kinetic = 1.380649e-2 * float(row["temperature"]) / float(row["volume"])
            self.assertAlmostEqual(float(row["pressure"]), sum(stress[:3]) / 3 + kinetic, 2)

    def test_energy_is_conserved_without_friction(self):
        spreads = []
        for step in (0.8, 0.2):
            self.explore(
                "output/nep.txt crystal.xyz --min-atoms 16 --temperature 1000 --friction 0 "
                f"--time-step {step} --steps {round(400 / step)} --every 10"
            )
            spreads.append(statistics.pstdev(self.column("total_energy")))
        self.assertLess(spreads[0], 0.05 * statistics.pstdev(self.column("potential_energy")))
        self.assertLess(spreads[1], spreads[0] / 8)

    def test_a_molecule_keeps_its_size_and_nep_select_reads_the_pool(self):
        self.write("mixed.xyz", CRYSTAL + DIMER)
        output = self.explore("output/nep.txt mixed.xyz --volume 1.1 --steps 20 --temperature 10")
        self.assertIn("not periodic", output)
        self.assertEqual(["Lattice" in frame[1] for frame in self.pool()], [True, False])
        output = self.run_program(
            "nep_select",
            "output/nep.txt",
            EXAMPLE / "train.xyz",
            "exploration/pool.xyz",
            "--no-asi",
        )
        self.assertIn("Graded 2 frames", output)

    def test_the_example_loop_grows_the_training_set_in_place(self):
        """The model that setUp() trained stands in for DFT."""
        self.write("train.xyz", (EXAMPLE / "train.xyz").read_text().rstrip())
        (self.folder / "output").rename(self.folder / "teacher")
        self.write(
            "label",
            "nep_predict teacher/nep.txt $1 --xyz && cp prediction/predicted_selected.xyz $2",
        )
        script = [EXAMPLE / "active_learning.sh", "1", "2", "sh label", "--steps", "100"]
        path = f"{self.programs}:{os.environ['PATH']}"
        for frames in (66, 68):
            subprocess.run(
                [*script, "--rattle", "0.2"],
                cwd=self.folder,
                env={**os.environ, "PATH": path, "OMP_NUM_THREADS": "1"},
                stdout=subprocess.DEVNULL,
                check=True,
            )
            self.assertEqual(self.summary()["errors"]["train"]["frames"], frames)

    def test_the_gpu_takes_the_same_path(self):
        if not (BUILD / "tests/standin/nep_explore").exists():
            self.skipTest("the CUDA stand-in was not built")
        command = "output/nep.txt start.xyz --steps 4 --every 2"
        self.explore(command)
        self.programs = BUILD / "tests/standin"
        self.explore(command + " --device cuda -o gpu")
        self.assertEqual(self.column("run", "gpu"), [1, 2, 3, 1, 2, 3])
        for cpu, gpu in zip(self.column("total_energy"), self.column("total_energy", "gpu")):
            self.assertAlmostEqual(cpu, gpu, 4)


class WithRandomWeights(Exploring):
    model = REFERENCE / "smallest/nep.txt"
    frames = REFERENCE / "smallest/frames.xyz"

    def test_a_collapsed_run_stops_and_keeps_its_frames(self):
        element = self.model.read_text().split()[2]
        self.write(
            "start.xyz",
            "".join(f'1\nLattice="{a} 0 0 0 {a} 0 0 0 {a}"\n{element} 0 0 0\n' for a in (30, 3)),
        )
        output = self.explore(
            f"{self.model} start.xyz --min-atoms 8 --temperature 3000 --volume 1:0.2 --steps 600 "
            "--every 5",
            ranks=2,
        )
        self.assertIn("1 of 2 runs collapsed", output)
        step = int(re.search(r"Run 2, from frame 2: .* at step (\d+)", output)[1])
        runs = self.column("run")
        self.assertEqual((runs.count(1), runs.count(2)), (120, (step - 1) // 5))
        self.assertGreater(runs.count(2), 0)

    def test_bad_input_gets_one_error_and_no_folder(self):
        self.write("crystal.xyz", CRYSTAL.replace("Si", "Pu"))
        self.write("empty.xyz", "")
        for arguments, status, words in (
            (f"{self.model} crystal.xyz", 1, "Pu"),
            (f"{self.model} missing.xyz", 1, "missing.xyz"),
            (f"{self.model} empty.xyz", 1, "empty.xyz"),
            (f"{self.model} {self.frames} --temperature 300:", 2, "--temperature"),
            (f"{self.model} {self.frames} --volume nan", 2, "--volume"),
            (f"{self.model} {self.frames} --steps 5 --every 6", 2, "--every"),
            ("crystal.xyz", 2, "--rattle"),
            ("crystal.xyz --rattle --steps 5", 2, "needs a model"),
        ):
            with self.subTest(arguments):
                self.assert_one_error(self.explore(arguments, status=status), words)
                self.assertFalse((self.folder / "exploration").exists())

    def test_a_second_job_is_kept_out_of_the_folder(self):
        element = self.model.read_text().split()[2]
        self.write("atom.xyz", f"1\n\n{element} 0 0 0\n")
        first = self.start(
            "nep_explore", self.model, "atom.xyz", "--steps", 10**9, "--every", 10**4
        )
        partial = self.folder / "exploration/pool.xyz.partial"
        self.wait_until(lambda: partial.exists() and partial.stat().st_size > 0, first)
        self.assert_one_error(self.explore("atom.xyz --rattle", status=1), "exploration")


class WithoutAModel(Exploring):
    def setUp(self):
        super().setUp()
        self.write("crystal.xyz", CRYSTAL)

    def test_the_rattle_grows_to_its_size(self):
        self.explore("crystal.xyz --min-atoms 400 --rattle 1e-9 --copies 1 -o plain")
        self.explore("crystal.xyz --min-atoms 400 --rattle 0.08 --copies 4")
        (plain,) = self.pool("plain")
        self.assertEqual(len(plain), 2 + 2 * 6**3)
        self.assertEqual(len(self.pool()), 4)
        for frame, size in zip(self.pool(), (0.02, 0.04, 0.06, 0.08)):
            shifts = [math.dist(p, q) ** 2 / 3 for p, q in zip(positions(plain), positions(frame))]
            self.assertAlmostEqual(math.sqrt(statistics.mean(shifts)) / size, 1, delta=0.07)
            self.assertEqual(lattice(frame), lattice(plain))

    def test_a_wild_rattle_pushes_no_atoms_into_each_other(self):
        self.write("dimer.xyz", DIMER)
        self.explore("dimer.xyz --rattle 1 --copies 300", ranks=2)
        distances = [math.dist(*positions(frame)) for frame in self.pool()]
        self.assertEqual(len(set(distances)), 300)
        self.assertGreater(min(distances), 0.749 * 1.7)

    def test_a_sheet_is_strained_in_its_plane(self):
        self.write("sheet.xyz", '1\nLattice="2 0 0 0 2 0 0 0 20" pbc="T T F"\nC 0 0 5\n')
        self.explore("sheet.xyz --strain")
        cells = [lattice(frame) for frame in self.pool()]
        self.assertEqual([cell[6:] for cell in cells], [[0, 0, 20]] * 20)
        self.assertTrue(0.02 < max(abs(cell[0] / 2 - 1) for cell in cells) <= 0.05)

    def test_its_own_pool_is_not_overwritten(self):
        self.explore("crystal.xyz --rattle --strain")
        before = self.read("exploration/pool.xyz")
        self.assert_one_error(
            self.explore("exploration/pool.xyz --rattle", status=1), "is an input"
        )
        self.assertEqual(self.read("exploration/pool.xyz"), before)


if __name__ == "__main__":
    main()
