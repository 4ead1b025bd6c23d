import re

from support import EXAMPLE, REFERENCE, ProgramTest, main

ZINCBLENDE = '2\nLattice="0 2.2 2.2 2.2 0 2.2 2.2 2.2 0"\nSi 0 0 0\nC 1.1 1.1 1.1\n'


class Verdict(ProgramTest):
    def page(self, folder="prediction"):
        return self.read(f"{folder}/report.html").decode()

    def test_a_tiny_run_says_that_it_cannot_tell_and_nep_predict_can(self):
        self.assertIn("too short to tell", self.train("epoch 40\n"))
        self.assertIsNone(self.summary()["verdict"]["fit_for_md"])
        files = ("output/nep.txt", EXAMPLE / "train.xyz")
        self.assertNotIn("Verdict", self.run_program("nep_predict", *files))
        for ranks in (1, 3):
            output = self.run_program("nep_predict", *files, "--verdict", "-o", ranks, ranks=ranks)
            self.assertRegex(output, "Verdict: (Fit|Not fit) for")
        self.assert_same_files("1", "3", ["report.html"])

    def test_the_log_the_report_and_the_summary_begin_with_it(self):
        self.write("probe.xyz", ZINCBLENDE)
        nep_in = self.write("nep.in", "type 2 Si C\ncutoff 5 4\nepoch 300\nzbl 1.5\n")
        output = self.run_program(
            "nep_train", nep_in, EXAMPLE / "train.xyz", "--probe", "probe.xyz"
        )
        self.assertEqual(next(iter(self.summary())), "verdict")
        verdict = self.summary()["verdict"]
        self.assertLess(output.index(verdict["headline"]), output.rindex("Training set:"))
        self.assertEqual(re.search("<h2>(.*?)</h2>", self.page("output"))[1], verdict["headline"])

        runs = verdict["runs"]
        self.assertEqual({run["volume"] for run in runs}, {1, 0.65})
        self.assertGreater(max(run["temperature"] for run in runs), 3100)  # SiC's melting point
        self.assertEqual(verdict["fit_for_md"], not any(run["collapsed"] for run in runs))

        (crystal,) = verdict["crystals"]
        self.assertEqual((crystal["name"], crystal["state"]), ("SiC (probe 1)", "stable"))
        self.assertAlmostEqual(crystal["lengths"][0] * 2**0.5, 4.38, delta=0.06)
        for name, measured in (("C11", 390), ("C12", 142), ("C44", 256)):
            self.assertAlmostEqual(crystal["cubic"][name], measured, delta=50)

    def test_a_model_with_a_hole_fails_and_is_told_what_to_do(self):
        case = REFERENCE / "default"
        output = self.run_program("nep_predict", case / "nep.txt", case / "frames.xyz", "--verdict")
        self.assertRegex(output, r"Verdict: Not fit for MD: .* mild.*\n.*runs? collapsed")
        self.assertIn("nep_explore --temperature", output)
        self.assertIn("verdict unfit", self.page())

    def test_a_model_that_has_learnt_nothing_is_not_fit(self):
        self.assertIn("far from the labels", self.train("epoch 1\nlr 1e-6\n"))
        self.assertIs(self.summary()["verdict"]["fit_for_md"], False)

    def test_a_bad_probe_stops_the_run_before_training(self):
        for text, words in (
            ("1\n\nSi 0 0 0\n", "periodic"),
            (ZINCBLENDE.replace("C ", "O "), "O is not in"),
            (ZINCBLENDE.replace("1.1", "0"), "same place"),
        ):
            self.write("probe.xyz", text)
            output = self.train("epoch 1\n", "--probe", "probe.xyz", status=1)
            self.assert_one_error(output, "probe.xyz", words)
            self.assertFalse((self.folder / "output").exists())


if __name__ == "__main__":
    main()
