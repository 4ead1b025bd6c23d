import os
import re
import shlex
import shutil
import subprocess

from support import EXAMPLE, ROOT, SMALL_MODEL, ProgramTest, main

PROGRAMS = ("nep_train", "nep_predict", "nep_select", "nep_explore")
PAGES = (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))


class Reference(ProgramTest):
    def test_every_option_is_in_the_reference(self):
        page = (ROOT / "docs/options.md").read_text()
        for program in PROGRAMS:
            listing = self.run_program(program, "--help").split("Examples:")[0]
            options = set(re.findall(r"--[a-z-]+", listing))
            self.assertGreater(len(options), 8)
            self.assertEqual([option for option in options if f"`{option}`" not in page], [])

    def test_every_keyword_is_in_the_reference(self):
        page = (ROOT / "docs/keywords.md").read_text()
        keywords = self.run_program("nep_train", "--keywords").split()
        self.assertGreater(len(keywords), 50)
        self.assertEqual([keyword for keyword in keywords if f"`{keyword}`" not in page], [])

    def test_links_lead_to_files_and_headings(self):
        for page in PAGES:
            for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / name if name else page
                self.assertTrue(target.exists(), f"{page.name}: {name}")
                if anchor:
                    headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                    anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                    self.assertIn(anchor, anchors, page.name)


class Commands(ProgramTest):
    def test_the_tutorial_runs(self):
        page = (ROOT / "docs/tutorial.md").read_text()
        script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
        path = f"{self.programs}:{os.environ['PATH']}"
        result = subprocess.run(
            ["bash", "-e", "-c", script],
            cwd=ROOT,
            env={**os.environ, "HOME": str(self.folder), "PATH": path, "OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        self.assertEqual(result.returncode, 0, result.stdout)
        self.assertRegex(result.stdout, "Verdict: (Fit|Not fit) for")
        self.assertIn("Picked 5 frames", result.stdout)

    def test_the_commands_in_the_manual_and_the_help_run(self):
        """Each gets new inputs, with two ranks in place of any launcher."""
        texts = [page.read_text() for page in PAGES]
        texts += [self.run_program(program, "--help").split("Examples:")[1] for program in PROGRAMS]
        pattern = rf"^ *((?:mpirun|srun) .*?)?({'|'.join(PROGRAMS)})((?: [^#\[\n]*)?)(?:#.*)?$"
        indented = [
            line
            for text in texts[: len(PAGES)]
            for line in text.splitlines()
            if line.startswith("    ")
        ]
        commands = set(re.findall(pattern, "\n".join(indented + texts[len(PAGES) :]), re.MULTILINE))
        self.assertGreater(len(commands), 12)

        self.train("epoch 10\n", "-o", "trained")
        model, top = self.folder / "trained/nep.txt", self.folder
        for number, (launcher, program, arguments) in enumerate(sorted(commands)):
            self.folder = top / str(number)
            (self.folder / "output").mkdir(parents=True)
            self.write("nep.in", SMALL_MODEL + "epoch 2\n")
            for word in ("train.xyz", *shlex.split(arguments)):
                if word.endswith((".txt", ".xyz", ".xyz.gz")):
                    shutil.copy(
                        model if word.endswith(".txt") else EXAMPLE / "train.xyz",
                        self.folder / word,
                    )
            with self.subTest(f"{launcher}{program}{arguments}"):
                self.run_program(program, *shlex.split(arguments), ranks=2 if launcher else 1)


if __name__ == "__main__":
    main()
