import re

from support import ROOT, ProgramTest, main


class Reference(ProgramTest):
    def test_every_option_is_in_the_reference(self):
        page = (ROOT / "docs/options.md").read_text()
        for program in ("nep_train", "nep_predict"):
            listing = self.run_program(program, "--help").split("Examples:")[0]
            options = set(re.findall(r"--[a-z-]+", listing))
            self.assertGreater(len(options), 8)
            self.assertEqual([option for option in options if f"`{option}`" not in page], [])

    def test_every_keyword_is_in_the_reference(self):
        page = (ROOT / "docs/keywords.md").read_text()
        source = (ROOT / "src/train/nep_in.cpp").read_text()
        keywords = re.findall(r'^ {6}\{"(\w+)",', source, re.MULTILINE)
        self.assertGreater(len(keywords), 50)
        self.assertEqual([keyword for keyword in keywords if f"`{keyword}`" not in page], [])

    def test_links_lead_to_files(self):
        for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
            for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
                self.assertTrue((page.parent / target).exists(), f"{page.name}: {target}")


if __name__ == "__main__":
    main()
