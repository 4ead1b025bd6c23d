"""Every case of tests/data/input-cases/index.tsv."""

import re
import shutil

from support import CASES, REFERENCE, ProgramTest, largest_difference, main, table

INDEX = dict(line.split("\t")[:2] for line in (CASES / "index.tsv").read_text().splitlines()[1:])
CLEAN_IN = CASES / "nep_in/clean.in"
MODEL = REFERENCE / "default/nep.txt"
SHORT = CLEAN_IN.read_text() + "\nepoch 3\n"

CAUSES = {
    "empty": "no frames",
    "truncated_frame": "ends after 4 of 7 atoms",
    "count_too_large": "line 11",
    "count_zero": "count is 0",
    "nan_force": "force is not finite",
    "overflow_stars": "force is not a number",
    "missing_energy": "no energy",
    "empty_energy": "energy has no value",
    "duplicate_energy": "twice",
    "missing_forces": "no force",
    "force_and_forces": "differ",
    "zero_volume": "zero volume",
    "unclosed_quote": "not closed",
    "virial_6_numbers": "ambiguous",
    "unknown_element": "'Pb_d' is not an element",
    "element_not_in_type": "Se is not in",
    "z_contradicts_species": "contradicts",
    "same_place": "line 35",
    "stress_sign_disagrees": "opposite sign",
    "negative_weight": "positive",
    "conflict_markers": "merge conflict",
    "utf16": "UTF-16",
    "typo": "did you mean lambda_v",
    "type_count": "announces 3",
    "type_unknown_element": "'PB' is not an element",
    "type_missing": "`type` line is missing",
    "cutoff_swapped": "above the radial",
    "l_max_range": "at most 8",
    "negative_lambda": "negative",
    "type_weight_count": "needs 2 values",
    "version_3": "not supported",
    "removed_keyword": "removed",
}


def cases_in(folder):
    found = [CASES / name for name in INDEX if name.startswith(folder + "/")]
    assert len(found) == len(list((CASES / folder).iterdir()))
    return found


class InputTest(ProgramTest):
    def predictions(self, xyz, *arguments, ranks=1):
        shutil.rmtree(self.folder / "prediction", ignore_errors=True)
        self.output = self.run_program("nep_predict", MODEL, xyz, *arguments, ranks=ranks)
        return {
            kind: table(next((self.folder / "prediction").glob(f"{kind}_*.out")))
            for kind in ("energy", "force", "virial")
        }

    def assert_like_clean(self, xyz, *arguments, ranks=1):
        expected = self.predictions(CASES / "clean.xyz")
        for kind, rows in self.predictions(xyz, *arguments, ranks=ranks).items():
            self.assertLess(largest_difference(rows, expected[kind]), 3e-5, kind)

    def train_on(self, xyz, nep_in=None, *arguments, **options):
        nep_in = nep_in or self.write("short.in", SHORT)
        return self.run_program("nep_train", nep_in, xyz, "--fresh", *arguments, **options)

    def assert_refused(self, case, nep_in, xyz, ranks):
        line = int(re.match(r"line (\d+)", INDEX[str(case.relative_to(CASES))])[1])
        output = self.train_on(xyz, nep_in, status=1, ranks=ranks)
        self.assert_one_error(output, CAUSES[case.stem])
        self.assertRegex(output, rf"error: {re.escape(str(case))}{f':{line}' if line else ''}[: ]")
        self.assertFalse((self.folder / "output").exists())


class Xyz(InputTest):
    def test_same(self):
        for case in cases_in("same"):
            for ranks in (1, 3):
                with self.subTest(case.name, ranks=ranks):
                    self.assert_like_clean(case, ranks=ranks)

    def test_refuse(self):
        for case in cases_in("refuse"):
            for ranks in (1, 3):
                with self.subTest(case.name, ranks=ranks):
                    self.assert_refused(case, CLEAN_IN, case, ranks)

    def test_labels_are_optional_for_prediction(self):
        self.assertRegex(str(self.predictions(CASES / "refuse/missing_energy.xyz")), "nan")
        self.assertRegex(str(self.predictions(CASES / "refuse/missing_forces.xyz")), "nan")

    def test_frames_without_a_virial_stay_out_of_its_error(self):
        self.train_on(CASES / "other/virial_on_some.xyz")
        rows = table(self.folder / "output/virial_train.out")
        self.assertEqual([row[6] == -1e6 for row in rows], [False, True, False, True, False])
        errors = [row[i] - row[i + 6] for row in rows[::2] for i in range(6)]
        logged = table(self.folder / "output/loss.out")[-1][4]
        self.assertAlmostEqual(logged, (sum(e * e for e in errors) / 18) ** 0.5, 4)
        self.train_on(CASES / "other/no_virial.xyz")
        self.assertEqual(table(self.folder / "output/loss.out")[-1][4], 0)

    def test_weights_favour_their_frames(self):
        self.assert_like_clean(CASES / "other/weights.xyz")
        nep_in, errors = self.write("long.in", SHORT + "epoch 20\n"), []
        for name in ("clean.xyz", "other/weights.xyz"):
            self.train_on(CASES / name, nep_in)
            rows = table(self.folder / "output/force_train.out")[26:30]  # frame 4, of weight 100
            errors.append(sum((row[i] - row[i + 3]) ** 2 for row in rows for i in range(3)))
        self.assertLess(errors[1], errors[0])

    def test_an_energy_without_weight_changes_nothing(self):
        case = CASES / "other/energy_weight_zero.xyz"
        lines = case.read_text().splitlines(keepends=True)
        lines[15] = re.sub(r"\benergy=\S+", "energy=12345", lines[15])
        self.train_on(case, None, "-o", "a")
        self.train_on(self.write("other.xyz", "".join(lines)), None, "-o", "b")
        self.assert_same_files("a", "b")

    def test_isolated_atoms(self):
        nep_in = self.write("long.in", SHORT + "epoch 100\n")
        self.train_on(CASES / "other/isolated_atoms.xyz", nep_in)
        rows = table(self.folder / "output/force_train.out")
        for row in rows[-2:]:
            self.assertEqual(row[:3], [0, 0, 0])
        with_no_model = (sum(x * x for row in rows for x in row[3:]) / (3 * len(rows))) ** 0.5
        self.assertLess(self.rmse(part="train"), with_no_model / 4)

    def test_a_frame_without_a_lattice_is_a_molecule(self):
        free = self.predictions(CASES / "other/molecule_no_lattice.xyz")
        boxed = self.predictions(CASES / "other/molecule_in_box.xyz")
        self.assertLess(largest_difference(free["force"], boxed["force"]), 1e-5)

    def test_pbc_that_matters_must_be_settled(self):
        case = CASES / "other/pbc_partly_false.xyz"
        output = self.train_on(case, status=1)
        self.assert_one_error(output, f"{case}:2 ", "--pbc always", "--pbc file")
        self.assert_like_clean(case, "--pbc", "always")
        slab, clean = self.predictions(case, "--pbc", "file"), self.predictions(CASES / "clean.xyz")
        self.assertGreater(largest_difference(slab["force"], clean["force"]), 1e-3)

    def test_large_offsets_cost_no_digits(self):
        nep_in = self.write("long.in", SHORT + "epoch 300\n")
        self.train_on(CASES / "other/large_energy_offset.xyz", nep_in)
        self.assertLess(self.rmse(quantity="energy", part="train"), 2e-3)

    def test_mace_keys(self):
        self.assert_like_clean(CASES / "other/mace_ref_keys.xyz")
        self.assertIn("only REF_ labels", self.output)
        both = CASES / "other/mace_ref_and_plain.xyz"
        self.assert_like_clean(both)
        self.assertIn("REF_ labels differ", self.output)
        plain = self.predictions(both)
        chosen = self.predictions(both, "--energy-key", "REF_energy", "--force-key", "REF_forces")
        for kind in ("energy", "force"):
            self.assertGreater(largest_difference(plain[kind], chosen[kind]), 1e-4)

    def test_an_absent_element_is_left_out(self):
        output = self.train_on(CASES / "other/te_never_occurs.xyz")
        self.assertIn("no training frame holds Te", output)
        self.assertTrue(self.read("output/nep.txt").startswith(b"nep4 1 Pb\n"))

    def test_an_asymmetric_virial_is_symmetrized(self):
        self.assert_like_clean(CASES / "other/asymmetric_virial.xyz")
        self.assertIn("asymmetric", self.output)

    def test_the_virial_key(self):
        clean = (CASES / "clean.xyz").read_text()
        wrong = 'virial="9 0 0 0 9 0 0 0 9" dft_virial='
        renamed = self.write("renamed.xyz", clean.replace("virial=", wrong))
        self.assert_like_clean(renamed, "--virial-key", "dft_virial")
        self.assertAlmostEqual(self.predictions(renamed)["virial"][0][7], 9 / self.first_atoms(), 5)
        output = self.train_on(renamed, None, "--virial-key", "absent", status=1)
        self.assert_one_error(output, "no frame has 'absent'")

    def first_atoms(self):
        return int((CASES / "clean.xyz").read_text().split()[0])

    def test_stress_in_gpa(self):
        def in_gpa(found):  # VASP's kbar have the other sign
            return f'dft_stress="{" ".join(str(-float(x) / 10) for x in found[1].split())}"'

        text = re.sub(r'stress="(.*?)"', in_gpa, (CASES / "other/stress_in_kbar.xyz").read_text())
        named = self.write("named.xyz", text)
        self.assert_like_clean(named, "--stress-unit", "GPa", "--virial-key", "dft_stress")
        plain = self.write("plain.xyz", text.replace("dft_stress", "stress"))
        self.assert_like_clean(plain, "--stress-unit", "GPa")

    def test_stress_in_kbar(self):
        case = CASES / "other/stress_in_kbar.xyz"
        self.assert_one_error(self.train_on(case, status=1), "implausible", "--stress-unit")
        self.assert_like_clean(case, "--stress-unit", "kbar")


class NepIn(InputTest):
    def header(self, name, *arguments):
        self.output = self.train_on(CASES / "clean.xyz", CASES / "nep_in" / name, *arguments)
        lines = self.read("output/nep.txt").decode().splitlines()
        return {line.split()[0]: line.split()[1:] for line in lines if " " in line}

    def descriptors(self, name):
        header = self.header(name)
        l_max, *flags = map(int, header["l_max"])
        radial, angular = (int(n) + 1 for n in header["n_max"])
        return radial + angular * (l_max + sum(flag > 0 for flag in flags))

    def test_clean(self):
        self.assertEqual(self.descriptors("clean.in"), 30)
        self.assertEqual(len(self.read("output/nep.txt").splitlines()), 6 + 2281 + 30)

    def test_same(self):
        self.train_on(CASES / "clean.xyz", CLEAN_IN, "-o", "clean")
        for case in cases_in("nep_in/same"):
            with self.subTest(case.name):
                self.train_on(CASES / "clean.xyz", case)
                self.assert_same_files("clean", "output")

    def test_refuse(self):
        for case in cases_in("nep_in/refuse"):
            with self.subTest(case.name):
                self.assert_refused(case, case, CASES / "clean.xyz", 2)

    def test_defaults(self):
        header = self.header("other/minimal.in")
        self.assertEqual(header["cutoff"][:2], ["8", "4"])
        self.assertEqual(header["n_max"] + header["basis_size"], ["6"] * 4)
        self.assertEqual(header["l_max"] + header["ANN"], ["4", "2", "0", "30", "0"])

    def test_gpumd(self):
        self.assertEqual(self.header("clean.in"), self.header("other/gpumd_snes.in"))
        self.assertIn("GPUMD dialect", self.output)
        unused = re.search("Unused.*", self.output)[0]
        for keyword in ("generation", "population", "lambda_1", "lambda_2", "sigma0", "batch"):
            self.assertIn(keyword, unused)
        self.assertEqual(len(list(self.folder.glob("output/nep_gen*.txt"))), 2)
        last = table(self.folder / "output/loss.out")[-1]
        self.assertEqual(len(last), 10)
        self.assertAlmostEqual(last[1], last[4] + last[5] + 0.1 * last[6], 5)
        self.assertEqual(self.descriptors("other/gpumd_older.in"), 82)

    def test_a_lone_l_max_follows_the_dialect(self):
        self.assertEqual(self.descriptors("other/gnep.in"), 25)
        self.assertEqual(self.descriptors("other/l_max_one_value.in"), 30)
        nep_in = self.write("unsure.in", "type 2 Pb Te\nl_max 4\n")
        output = self.train_on(CASES / "clean.xyz", nep_in, status=1)
        self.assert_one_error(output, "unsure.in:2", "--dialect")
        self.assertEqual(self.header(nep_in, "--dialect", "gpumd")["l_max"], ["4", "2", "0"])

    def test_torchnep(self):
        self.assertEqual(self.header("clean.in"), self.header("other/torchnep.in"))
        settings = self.summary()["settings"]
        self.assertEqual([settings[f"lambda_{x}"] for x in "efv"], ["0.01", "1", "0.01"])
        self.assertIn("Stage 2 begins after epoch 3", self.output)

    def test_mixed_dialects(self):
        self.header("other/mixed_dialects.in")
        self.assertRegex(self.output, "Unused.*: generation, population\n")
        self.assertEqual(self.summary()["epochs"], 4)

    def test_type_order(self):
        self.header("clean.in")
        case = CASES / "nep_in/other/type_order.in"
        output = self.run_program("nep_train", case, CASES / "clean.xyz", status=1)
        self.assert_one_error(output, "type: was 2 Pb Te; now 2 Te Pb")
        self.assertEqual(self.header(case)["nep4"], ["2", "Te", "Pb"])

    def test_model_keywords(self):
        self.assertEqual(self.header("other/unused_element.in")["nep4"], ["2", "Pb", "Te"])
        self.assertIn("no training frame holds Se", self.output)
        self.assertEqual(
            self.header("other/per_type_cutoff.in")["cutoff"][:4], ["6", "4", "5", "3.6"]
        )
        self.assertEqual(self.header("other/zbl_typewise.in")["zbl"], ["1.25", "2.5", "0.7"])
        case = CASES / "nep_in/other/cutoff_from_nep_txt.in"
        output = self.train_on(CASES / "clean.xyz", case, status=1)
        self.assert_one_error(output, f"{case}:3", "neighbour counts")

    def test_prediction(self):
        shutil.copy(CASES / "nep_in/other/prediction.in", self.folder / "nep.in")
        shutil.copy(CASES / "clean.xyz", self.folder / "train.xyz")
        self.assert_one_error(self.run_program("nep_train", status=1), "nep.txt")
        shutil.copy(MODEL, self.folder)
        self.run_program("nep_train")
        self.assertEqual(len(table(self.folder / "output/descriptor.out")), 5)
        self.assertFalse((self.folder / "output/nep.txt").exists())

    def test_a_zbl_table(self):
        row = "0.5 2.5 0.18175 3.1998 0.50986 0.94229 0.28022 0.4029 0.02817 0.20162\n"
        self.write("zbl.in", row * 3)
        unsure = self.write("unsure.in", "type 2 Pb Te\nzbl 2\n")
        self.assert_one_error(self.train_on(CASES / "clean.xyz", unsure, status=1), "zbl zbl.in")
        for text in ("zbl zbl.in\n", "zbl 2\ngeneration 10\n"):
            header = self.header(self.write("table.in", "type 2 Pb Te\n" + text))
            self.assertEqual(header["zbl"], ["0", "0"])
            self.assertEqual(self.read("output/nep.txt").decode().split()[-10:], row.split())

    def test_models_that_md_cannot_run_are_refused_before_training(self):
        for text, cause in (
            ("n_max 8 12\nl_max 8 2 0", "descriptors"),
            ("n_max 4 17", "at most 16"),
            ("neuron 121", "at most 120"),
            ("neuron 30 10", "second hidden layer"),
            ("zbl 4.5", "angular cutoff"),
            ("cutoff 22 4", "819"),
            ("model_type 1", "dipole"),
            ("charge_mode 1", "charge"),
        ):
            nep_in = self.write("bad.in", f"type 2 Pb Te\n{text}\n")
            self.assert_one_error(self.train_on(CASES / "clean.xyz", nep_in, status=1), cause)


if __name__ == "__main__":
    main()
