"""Files as users have them: older models, MD dumps, other formats, damage, and unusual frames."""

import fcntl
import importlib.util
import re
import resource
import shutil
import subprocess
import sys
import unittest

from support import (
    CASES,
    EXAMPLE,
    REFERENCE,
    ROOT,
    ProgramTest,
    frames_of,
    largest_difference,
    main,
    table,
    tsv,
)

FILES = ROOT / "tests/data/user-files"
DUMP = FILES / "gpumd_md_dump"
MODEL = REFERENCE / "default/nep.txt"


class OlderModels(ProgramTest):
    def predict(self, model, frames, **options):
        path = self.write("nep.txt", model)
        self.output = self.run_program("nep_predict", path, frames, **options)
        return None if options else table(self.folder / "prediction/force_frames.out")

    def changed(self, case, old, new):
        text = (FILES / case / "nep.txt").read_text()
        self.assertIn(old, text)
        return text.replace(old, new)

    def assert_same_forces(self, first, second, frames):
        forces = (self.predict(first, frames), self.predict(second, frames))
        self.assertLess(largest_difference(*forces, slice(3)), 1e-6)

    def test_they_give_what_nep_cpu_of_their_time_gave(self):
        for case, expected in {
            "nep2": (-0.354036, -0.351060, 0.12832, -0.13555, -0.01177),
            "cutoff_without_counts": (0.547715, 0.552779, -0.01393, 0.00882, 0.38810),
            "typewise_radii_on_cutoff_line": (-0.250742, -0.239720, 0.00178, -0.21929, 0.20257),
            "typewise_zbl_on_cutoff_line": (-0.180692, 7.598612, 0.06480, -0.00856, -0.28987),
        }.items():
            folder = FILES / f"model_{case}"
            force = self.predict((folder / "nep.txt").read_text(), folder / "frames.xyz")[0][:3]
            energies = [row[0] for row in table(self.folder / "prediction/energy_frames.out")]
            self.assertLess(largest_difference([energies + force], [expected]), 2e-5, case)

    def test_typewise_cutoffs_are_read_only_where_that_is_exact(self):
        case, line = "model_typewise_radii_on_cutoff_line", "6 4.5 120 60 2.5 2 -1"
        frames = FILES / case / "frames.xyz"
        copper, aluminium = 2 * 1.34667, 2 * 1.50667
        by_type = f"{1.5 * copper} {1.2 * copper} {1.5 * aluminium} {1.2 * aluminium} 120 60"
        old = self.predict(self.changed(case, line, "6 4.5 120 60 1.5 1.2 -1"), frames)
        new = self.predict(self.changed(case, line, by_type), frames)
        self.assertLess(largest_difference(old, new, slice(3)), 1e-4)
        self.predict(self.changed(case, line, "6 4.5 120 60 2.1 2 -1"), frames, status=1)
        self.assert_one_error(self.output, "nep.txt:2", "use_typewise_cutoff")

    def test_nep2_with_two_types_is_nep3_with_diagonal_coefficients(self):
        def lines(numbers):
            return "".join(f"{x}\n" for x in numbers)

        network = lines((i * 7 % 11 - 5) / 9 for i in range(8 * 2 + 1))
        c = [[0.2 + 0.1 * n + 0.3 * pair for pair in range(4)] for n in range(4)]
        diagonal = [x * (n % 2 == k) for n in range(4) for k in range(2) for x in c[n]]
        head, scaler = "2 Cu Al\ncutoff 4.5 3.8\nn_max 1 1\n", "0.1\n" * 6
        self.assert_same_forces(
            f"nep {head}l_max 2\nANN 2 0\n{network}{lines(x for row in c for x in row)}{scaler}",
            f"nep3 {head}basis_size 1 1\nl_max 2 0 0\nANN 2 0\n{network}{lines(diagonal)}{scaler}",
            FILES / "model_cutoff_without_counts/frames.xyz",
        )

    def test_a_zbl_table_with_six_coefficients(self):
        case = "model_typewise_zbl_on_cutoff_line"
        model = self.changed(case, "zbl 1 2", "zbl 0 0")
        rows = [[0.5 + i / 9, 2.4 + i / 7, 0.3, 2.5 + i, 0.1, 0.3, 0.6, 0.6] for i in range(3)]
        old = [row[0] for row in rows] + [row[1] for row in rows]
        old += [x for row in rows for x in row[2:]]
        self.assert_same_forces(
            model + "".join(f"{x}\n" for x in old),
            model + "".join(f"{x}\n" for row in rows for x in (*row, 0, 0)),
            FILES / case / "frames.xyz",
        )

    def test_format_1_as_gpumd_writes_it(self):
        folder = FILES / "model_cutoff_without_counts"
        numbers = (DUMP / "nep.txt").read_text().splitlines()[6:]
        networks, c, scaler = numbers[:-114], numbers[-114:-18], numbers[-18:]
        c = [x for kind in (c[:48], c[48:]) for pair in range(4) for x in kind[pair::4]]
        parameters = networks + c
        rows = "\n".join(" ".join(parameters[i : i + 5]) for i in range(0, len(parameters), 5))
        text = (
            "nep 2 Cu Al\nformat_version 1\nmodel nep\nann 4 0\nbasis_size 3 3\n"
            "cutoff 4.5 3.8 60 40\nenergy_reference -1000.000001 -1000.000001\n"
            "l_max 4 2 0 0 0 0 0\nn_max 2 2\n"
            f"@ parameters {len(parameters)}\n{rows}\n@ q_scaler 18\n{' '.join(scaler)}\n"
        )
        energies = []
        for model in (text, (DUMP / "nep.txt").read_text()):
            self.predict(model, folder / "frames.xyz")
            energies.append(table(self.folder / "prediction/energy_frames.out")[0][0])
        self.assertAlmostEqual(energies[0] - energies[1], -1000.000001, 9)
        for old, new, cause in (
            ("model nep", "model qnep2", "charge model"),
            ("model nep", "model nep_spin", "spin model"),
            ("format_version 1", "format_version 2", "format_version"),
            ("ann 4 0", "ann 4 0\nfancy 1", "'fancy'"),
            ("ann 4 0", "ann 5 0", "the block parameters ends"),
        ):
            self.predict(text.replace(old, new), folder / "frames.xyz", status=1)
            self.assert_one_error(self.output, cause)


class Frames(ProgramTest):
    def test_a_gpumd_dump_is_graded_and_predicted(self):
        inputs = (DUMP / "nep.txt", DUMP / "train.xyz")
        self.run_program("nep_select", *inputs, DUMP / "dump.xyz", "-o", "a")
        text = re.sub(r"energy=\S+", "energy=nan weight=-1", (DUMP / "dump.xyz").read_text())
        broken = self.write("broken.xyz", text)
        self.run_program("nep_select", *inputs, broken, "-o", "b")
        self.assert_same_files("a", "b", ("grades.tsv",))
        self.assertEqual(len(tsv(self.folder / "a/grades.tsv")), 3)

        output = self.run_program("nep_predict", inputs[0], DUMP / "dump.xyz")
        self.assertNotIn("warning", output)
        label = table(self.folder / "prediction/virial_dump.out")[0][6]
        self.assertAlmostEqual(label, -3.0888365 / 12, 6)
        self.assert_one_error(self.run_program("nep_predict", inputs[0], broken, status=1), "nan")
        self.run_program("nep_predict", inputs[0], broken, "--no-labels")

    def test_pbc_may_be_given_twice_with_one_meaning(self):
        folder = FILES / "pbc_twice_same_meaning"
        self.run_program("nep_train", folder / "nep.in", folder / "train.xyz", "--check")
        text = (folder / "train.xyz").read_text().replace('PBC="1 1 1"', 'PBC="1 1 0"')
        output = self.run_program("nep_predict", MODEL, self.write("a.xyz", text), status=1)
        self.assert_one_error(output, "pbc is given twice")

    def test_latin_1_does_not_reach_the_report(self):
        frame = "".join(frames_of(CASES / "clean.xyz")[0])
        named = frame.replace("Lattice=", "config_type=Größe Lattice=")
        (self.folder / "a.xyz").write_bytes(named.encode("latin-1"))
        self.run_program("nep_predict", MODEL, "a.xyz")
        for name in ("worst_a.tsv", "report.html"):
            self.assertIn("Gr\ufffd\ufffde", self.read(f"prediction/{name}").decode())

    def test_a_cut_last_number_draws_a_warning(self):
        text = (CASES / "clean.xyz").read_text().rstrip()
        for ranks in (1, 2):
            cut = self.write("cut.xyz", text[:-4])
            output = self.run_program("nep_predict", MODEL, cut, ranks=ranks)
            self.assertIn(f"warning: {cut}:{text.count(chr(10)) + 1}: the file may be cut", output)
        self.assertNotIn("cut off", self.run_program("nep_predict", MODEL, self.write("a", text)))

    def test_a_frame_with_too_many_pairs_is_refused_before_they_are_stored(self):
        side, spacing = 36, 0.85  # 80 million pairs within 8 A, which would take 1.6 GB
        rows = (
            f"Pb {x * spacing:.2f} {y * spacing:.2f} {z * spacing:.2f}\n"
            for x in range(side)
            for y in range(side)
            for z in range(side)
        )
        edge = side * spacing
        head = f'{side**3}\nLattice="{edge} 0 0 0 {edge} 0 0 0 {edge}"\n'
        path = self.write("dense.xyz", head + "".join(rows))
        if b"asan" in (self.programs / "nep_predict").read_bytes():
            self.skipTest("a sanitizer needs terabytes of address space")
        limit = 1500 << 20  # cuBLAS takes half of it, where it is linked
        options = {
            "status": 1,
            "env": {"OPENBLAS_NUM_THREADS": "1"},
            "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)),
        }
        select = ("nep_select", MODEL, CASES / "clean.xyz")
        for arguments in (("nep_predict", MODEL), select):
            output = self.run_program(*arguments, path, **options)
            self.assert_one_error(output, "dense.xyz:2 (frame 1)", "memory")
        output = self.run_program(*select, path, "--threads", "64", **options)
        self.assert_one_error(output, "OpenBLAS", "--threads")


class OtherFormats(ProgramTest):
    def converter(self, name, text, format_name):
        self.write(name, text)
        output = self.run_program("nep_predict", MODEL, name, status=1)
        self.assert_one_error(output, f"{name}:1", format_name)
        return output.splitlines()[-1].strip()

    def convert(self, command):
        if command.startswith("ase "):
            if not importlib.util.find_spec("ase"):
                raise unittest.SkipTest("the format was named, but converting it needs ASE")
            command = f"{sys.executable} -m {command}"
        subprocess.run(command, shell=True, check=True, cwd=self.folder)
        self.run_program("nep_predict", MODEL, "converted.xyz")
        kinds = ("energy", "force", "virial")
        return [table(self.folder / f"prediction/{kind}_converted.out") for kind in kinds]

    def test_train_in(self):
        frame = "4 0 0 0 4 0 0 0 4\nPb 0 0 0 0.5 0 0\nTe 2 2 2 -0.5 0 0\n"
        text = f"2\n2 1\n2 0 3\n-8 2 4 6 8 10 12\n{frame}-6\n{frame}"
        energy, force, virial = self.convert(self.converter("train.in", text, "old train.in"))
        self.assertEqual([row[1] for row in energy], [-4, -3])
        self.assertEqual([row[3] for row in force], [0.5, -0.5] * 2)
        self.assertEqual([row[6:] for row in virial], [[1, 2, 3, 4, 5, 6], [-1e6] * 6])

    def test_a_lammps_dump(self):
        text = (
            "ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS pp pp pp\n"
            "0 4\n0 4\n0 4\n"
            "ITEM: ATOMS id type x y z fx fy fz\n1 1 0 0 0 0.5 0 0\n2 2 2 2 2 -0.5 0 0\n"
        )
        command = self.converter("md.dump", 2 * text, "LAMMPS dump")
        force = self.convert(command.replace("'Si','C'", "'Pb','Te'"))[1]
        self.assertEqual([row[3] for row in force], [0.5, -0.5] * 2)

    def test_vasp(self):
        command = self.converter("OUTCAR", " vasp.6.4.2 20Jul23 complex\n\n executed\n", "OUTCAR")
        self.assertEqual(command, "ase convert -i vasp-out -o extxyz OUTCAR converted.xyz")


class Warnings(ProgramTest):
    def audit(self, case, **options):
        inputs = (FILES / case / "nep.in", FILES / case / "train.xyz")
        output = self.run_program("nep_train", *inputs, "--check", **options)
        return [line for line in output.splitlines() if line.startswith("warning")]

    def test_dimers_sheets_and_expanded_ionic_cells_are_ordinary(self):
        for case in ("dimer_energy", "sheet_virial", "perovskite_negated"):
            self.assertEqual(self.audit(f"audit_{case}_false_alarm"), [])

    def test_a_pressure_offset_is_no_wrong_unit(self):
        folder = FILES / "judge_pressure_offset_false_alarm"
        output = self.run_program("nep_predict", folder / "nep.txt", folder / "frames.xyz")
        self.assertNotIn("warning", output)

    def test_forces_in_another_unit_than_the_energies(self):
        for ranks in (1, 3):
            (warning,) = self.audit("audit_force_unit_missed", ranks=ranks)
            factor = float(re.search(r"do not fit together.* about (\S+) times", warning)[1])
            self.assertAlmostEqual(factor, 51.4, delta=3)

    def test_one_virial_in_another_unit(self):
        (warning,) = self.audit("audit_outlying_virial_missed")
        self.assertIn("an outlying virial or stress in 1 frame: frame 5 ", warning)

    def test_training_on_a_models_labels(self):
        self.train("epoch 1\n")
        self.run_program("nep_predict", "output/nep.txt", EXAMPLE / "test.xyz", "--xyz")
        frames = frames_of(EXAMPLE / "train.xyz")
        frames += frames_of(self.folder / "prediction/predicted_test.xyz")[:2]
        path = self.write_frames("mixed.xyz", frames)
        output = self.train("epoch 1\n", "--check", "-o", "b", frames=path, ranks=2)
        self.assertRegex(output, r"warning.*labelled_by=NEP.* in 2 frames: frame 65 ")


class Folders(ProgramTest):
    def test_a_folder_in_use_is_refused(self):
        (self.folder / "busy").mkdir()
        with open(self.folder / "busy/.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for arguments in (("nep_predict", MODEL), ("nep_select", MODEL, CASES / "clean.xyz")):
                output = self.run_program(*arguments, CASES / "clean.xyz", "-o", "busy", status=1)
                self.assert_one_error(output, "another job")
        self.assertEqual([file.name for file in (self.folder / "busy").iterdir()], [".lock"])

    def test_an_earlier_predictions_files_do_not_stay_beside_the_new_ones(self):
        frames = CASES / "clean.xyz"
        self.run_program("nep_predict", MODEL, frames, "--xyz", "--descriptors", "atom")
        self.run_program("nep_predict", MODEL, frames)
        for name in ("descriptor.out", "predicted_clean.xyz"):
            self.assertFalse((self.folder / "prediction" / name).exists())
            self.assertTrue((self.folder / "prediction/earlier" / name).exists())

    def test_an_active_set_of_0_1_0_is_used(self):
        stored = ROOT / "tests/data/active-set-1"
        shutil.copytree(stored, self.folder / "selection")
        inputs = (DUMP / "nep.txt", DUMP / "train.xyz", DUMP / "dump.xyz")
        self.assertIn("Using the active set", self.run_program("nep_select", *inputs))
        grades = tsv(self.folder / "selection/grades.tsv")
        self.assertEqual(len(grades), 3)
        for row, then in zip(grades, tsv(stored / "grades.tsv")):
            self.assertAlmostEqual(float(row["grade"]) / float(then["grade"]), 1, delta=0.01)


if __name__ == "__main__":
    main()
