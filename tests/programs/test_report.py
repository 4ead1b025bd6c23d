"""The audit, the report and the other files that judge a model."""

import random
import re
from html.parser import HTMLParser

from support import (
    EXAMPLE,
    REFERENCE,
    STOPPED_EARLY,
    ProgramTest,
    frames_of,
    largest_difference,
    main,
    table,
    tsv,
)


def with_numbers(frame, key, change):
    def replace(found):
        return f'{key}="{" ".join(str(change(float(x))) for x in found[1].strip(chr(34)).split())}"'

    return [frame[0], re.sub(rf'\b{key}=("[^"]*"|\S+)', replace, frame[1]), *frame[2:]]


def with_forces(frame, change):
    rows = [line.split() for line in frame[2:]]
    lines = [[*row[:4], *(str(change(float(x))) for x in row[4:])] for row in rows]
    return frame[:2] + [" ".join(line) + "\n" for line in lines]


def with_config_type(frame, value):
    header = re.sub(r"config_type=\S+", "", frame[1].rstrip())
    return [frame[0], f"{header} config_type={value}\n", *frame[2:]]


def reordered(frame):
    return frame[:2] + frame[:1:-1]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())


class Judging(ProgramTest):
    def setUp(self):
        super().setUp()
        self.frames = frames_of(EXAMPLE / "train.xyz")

    def audit(self, frames, *arguments, **options):
        path = self.write_frames("data.xyz", frames)
        return self.train("epoch 1\n", "--check", *arguments, frames=path, **options)

    def assert_named(self, output, fault, frame):
        place = re.escape(f"frame {frame} (line {1 + sum(map(len, self.frames[: frame - 1]))})")
        self.assertRegex(output, f"{fault}.* in 1 frame: {place}")

    def test_clean_data_get_a_few_quiet_lines(self):
        output = self.train("epoch 30\n")
        self.assertNotIn("warning", output)
        audit = output[output.index("Audit:") : output.index("Memory of")]
        self.assertLess(len(audit.splitlines()), 8)
        self.assertRegex(audit, r"Si-C \d\.\d\d")

    def test_the_audit_names_planted_faults_on_any_ranks(self):
        frames = self.frames
        frames[4] = with_forces(frames[4], lambda x: -3 * x)
        frames[20] = with_numbers(frames[20], "energy", lambda x: x - 40)
        frames[30] = with_forces(frames[30], lambda x: x + 1)
        frames[40] = with_forces(frames[40], lambda x: 500 * x)
        frames[50] = reordered(with_numbers(frames[7], "energy", lambda x: x + 0.2))
        frames[60] = reordered(with_forces(frames[8], lambda x: 1.5 * x))
        frames[55] = reordered(frames[9])
        _, x, *rest = frames[62][2].split()
        frames[62][3] = " ".join([frames[62][3].split()[0], str(float(x) + 0.3), *rest]) + "\n"
        frames[62] = with_forces(frames[62], lambda x: 0)
        test = self.write_frames("held.xyz", frames_of(EXAMPLE / "test.xyz")[:2] + [frames[11]])

        outputs = [self.audit(frames, "--test", test, ranks=ranks) for ranks in (1, 3)]
        one, three = (text[text.index("Audit:") : text.index("Memory of")] for text in outputs)
        self.assertEqual(one, three)
        faults = {"negated": 5, "outlying energy": 21, "sum to zero": 31, "outlying force": 41}
        faults |= {"conflicting energy": 51, "conflicting forces": 61, "same labels": 56}
        for fault, frame in {**faults, "closer than": 63}.items():
            self.assert_named(one, fault, frame)
        self.assertRegex(one, r"also in training.*frame 3 .*training frame 12 ")

    def test_the_audit_notices_a_whole_file_with_the_wrong_sign_or_unit(self):
        for words, change in (
            ("flipped sign", lambda frame: with_numbers(frame, "virial", lambda x: -x)),
            ("wrong unit", lambda frame: with_numbers(frame, "virial", lambda x: x / 160.2)),
            ("negated throughout", lambda frame: with_forces(frame, lambda x: -x)),
        ):
            self.assertIn(words, self.audit(map(change, self.frames)))

    def test_the_audit_names_a_rare_element(self):
        self.frames[0][2] = "Ge " + self.frames[0][2].split(None, 1)[1]
        path = self.write_frames("data.xyz", self.frames)
        nep_in = self.write("three.in", "type 3 Si C Ge\ncutoff 4 3\nepoch 1\n")
        self.assertIn("Ge in 1 frame", self.run_program("nep_train", nep_in, path, "--check"))

    def test_a_model_names_planted_faults(self):
        self.train("epoch 100\n")
        frames = self.frames

        def largest(size_of):
            return max(range(len(frames)), key=lambda i: size_of(frames[i]))

        flipped = largest(lambda f: abs(float(re.search(r'virial="(\S+)', f[1])[1])))
        negated = largest(lambda f: f is not frames[flipped] and abs(float(f[2].split()[4])))
        shifted = min({1, 2, 3} - {flipped, negated})
        frames[flipped] = with_numbers(frames[flipped], "virial", lambda x: -x)
        frames[negated] = with_forces(frames[negated], lambda x: -x)
        frames[shifted] = with_numbers(frames[shifted], "energy", lambda x: x + 4)
        path = self.write_frames("data.xyz", frames)
        output = self.run_program("nep_predict", "output/nep.txt", path, ranks=2)
        for fault, frame in (("flipped", flipped), ("negated", negated), ("shifted", shifted)):
            self.assert_named(output, fault, frame + 1)

        worst = tsv(self.folder / "prediction/worst_data.tsv")
        self.assertEqual(next(iter(worst[0])), "frame")
        self.assertEqual({int(row["frame"]) - 1 for row in worst[:3]}, {flipped, negated, shifted})
        scores = [float(row["score"]) for row in worst]
        self.assertEqual(scores, sorted(scores, reverse=True))
        self.assertEqual(len(scores), len(frames))

        clean = frames_of(EXAMPLE / "train.xyz")
        for words, factor in (("flipped sign", -1), ("GPa", 160.2)):
            scaled = [with_numbers(f, "virial", lambda x, by=factor: x * by) for f in clean]
            path = self.write_frames("data.xyz", scaled)
            self.assertRegex(
                self.run_program("nep_predict", "output/nep.txt", path), f"warning.*{words}"
            )

    def test_the_suggested_zbl_closes_the_holes(self):
        model = "type 2 Si C\ncutoff 4 3\nepoch 30\n"
        output = self.run_program("nep_train", self.write("a.in", model), EXAMPLE / "train.xyz")
        suggestion = re.search(r"A hole in .* dimer curves.*`(zbl [\d.]+)`", output)[1]
        nep_in = self.write("b.in", f"{model}{suggestion}\n")
        output = self.run_program("nep_train", nep_in, EXAMPLE / "train.xyz", "-o", "b")
        self.assertIn("No hole in 3 dimer curves", output)

    def test_no_zbl_is_suggested_that_overlaps_a_bond(self):
        case = REFERENCE / "twelve-elements"
        path = self.write(
            "a.xyz", (case / "frames.xyz").read_text() + "2\n\nCu 0 0 0\nCu 0.95 0 0\n"
        )
        output = self.run_program("nep_predict", case / "nep.txt", path)
        self.assertRegex(output, "A hole in .* train on frames with closer atoms")

    def test_the_report_is_whole_and_refreshed(self):
        self.train("epoch 100000\n", "--time-limit", "1s", status=STOPPED_EARLY)
        self.assertIn("Loss curves", Page(self.folder / "output/report.html").texts)

        self.train("epoch 3\n", "--fresh")
        self.assertTrue((self.folder / "output/earlier-1/report.html").exists())
        page = Page(self.folder / "output/report.html")
        for heading in ("Loss curves", "Parity", "Error histograms", "Errors by element"):
            self.assertIn(heading, page.texts)
        for heading in ("Worst frames", "Stability", "Audit", "Settings", "NEP force (eV/Å)"):
            self.assertIn(heading, page.texts)
        self.assertEqual(page.links, [])
        shown = [float(text.split()[1]) for text in page.texts if re.match(r"RMSE \S+ meV/Å", text)]
        self.assertAlmostEqual(shown[1] / 1000 / self.rmse(), 1, delta=0.006)

        before = self.read("output/report.html")
        other = self.write_frames("other.xyz", self.frames[:2])
        self.run_program("nep_predict", "output/nep.txt", other, "-o", "output")
        self.assertEqual(self.read("output/report.html"), before)
        self.assertTrue((self.folder / "output/report_other.html").exists())

    def test_the_worst_group_comes_first_and_an_outlier_is_named(self):
        self.train("epoch 30\n")
        frames = [with_config_type(frame, "abc"[i % 3]) for i, frame in enumerate(self.frames)]
        frames[40] = with_forces(frames[40], lambda x: x + 5)
        self.run_program("nep_predict", "output/nep.txt", self.write_frames("data.xyz", frames))
        page = self.read("prediction/report.html").decode()
        self.assertEqual(re.search(r"<tr><td>([abc])<td>", page)[1], "b")
        forces = re.search(r'aria-label="data.xyz: force".*', page)[0]
        self.assertEqual(re.search(r">(frame \d+)</text>", forces)[1], "frame 41")

    def test_holes_are_listed_by_their_barriers(self):
        case = REFERENCE / "twelve-elements"
        self.run_program("nep_predict", case / "nep.txt", case / "frames.xyz")
        page = self.read("prediction/report.html").decode()
        barriers = [float(value) for value in re.findall(r" dimer<td>(\S+) eV", page)]
        self.assertGreater(len(set(barriers)), 1)
        self.assertEqual(barriers, sorted(barriers))

    def test_users_text_stays_text(self):
        self.train("epoch 1\n")
        names = ["<script>alert(1)</script>", "=1+1", 'a "b"\t& c', "Å" * 100]
        quoted = ['"' + name.replace('"', '\\"') + '"' for name in names]
        path = self.write_frames("<b>.xyz", map(with_config_type, self.frames, quoted))
        self.run_program("nep_predict", "output/nep.txt", path, "--xyz")
        page = Page(self.folder / "prediction/report.html")
        self.assertEqual((page.tags.count("script"), page.tags.count("b")), (1, 0))
        self.assertIn(names[0], page.texts)
        fields = {row["config_type"] for row in tsv(self.folder / "prediction/worst_<b>.tsv")}
        self.assertEqual(fields, {names[0], "'=1+1", 'a "b" & c', "Å" * 47})
        self.assertIn(
            f"config_type={quoted[2]} ".encode(), self.read("prediction/predicted_<b>.xyz")
        )

    def test_the_report_stays_small_for_scattered_labels_and_many_names(self):
        self.train("epoch 1\n")
        draw = random.Random(1)
        frames = [
            with_config_type(
                with_forces(self.frames[i % 64], lambda _: draw.gauss(0, 3)), f"{'<' * 90}{i}"
            )
            for i in range(3000)
        ]
        path = self.write_frames("many.xyz", frames)
        for ranks in (1, 2):
            self.run_program("nep_predict", "output/nep.txt", path, "-o", ranks, ranks=ranks)
        self.assert_same_files("1", "2", ("report.html", "worst_many.tsv"))
        self.assertLess(len(self.read("1/report.html")), 500_000)
        self.assertIn("(all others)", Page(self.folder / "1/report.html").texts)
        self.assertEqual(len(tsv(self.folder / "1/worst_many.tsv")), 1000)

    def test_predicted_frames_read_back_with_no_error(self):
        case = REFERENCE / "zbl"
        self.run_program("nep_predict", case / "nep.txt", case / "frames.xyz", "--xyz", ranks=2)
        self.run_program("nep_predict", case / "nep.txt", "prediction/predicted_frames.xyz")
        for kind, width in (("energy", 1), ("force", 3), ("virial", 6)):
            first = table(self.folder / f"prediction/{kind}_frames.out")
            again = table(self.folder / f"prediction/{kind}_predicted_frames.out")
            labels = [row[width:] for row in again]
            self.assertLess(largest_difference(first, again, slice(width)), 1e-6)
            self.assertLess(largest_difference([row[:width] for row in first], labels), 1e-4)


if __name__ == "__main__":
    main()
