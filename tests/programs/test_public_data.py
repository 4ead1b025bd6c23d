"""Needs the public data sets in ../shared/data."""

from backend_checks import PublishedChecks
from support import PUBLIC_DATA, ProgramTest, frames_of, main


class PublicData(PublishedChecks, ProgramTest):
    def test_the_defaults_beat_the_published_errors_of_mosi2n4(self):
        source = PUBLIC_DATA / "MoSi2N4"
        self.run_program("nep_train", source / "nep.in", source / "train.xyz", ranks=2)
        self.assertLess(self.rmse(), 0.1094)

    def test_every_nep_in_runs_or_is_refused_for_a_true_reason(self):
        for nep_in in sorted(PUBLIC_DATA.glob("*/nep.in")):
            name, frames = nep_in.parent.name, nep_in.with_name("train.xyz")
            with self.subTest(name):
                if name == "MoS2":
                    output = self.run_program("nep_train", nep_in, frames, status=1)
                    self.assert_one_error(output, "nep89_20250409.txt, does not exist")
                    continue
                if name == "UNEP-v1":  # a model without frames, and without niobium
                    alloys = frames_of(PUBLIC_DATA / "NbMoTaW/test.xyz")
                    kept = [f for f in alloys if not any(x[:2] == "Nb" for x in f)]
                    frames = self.write_frames("MoTaW.xyz", kept)
                self.run_program("nep_train", nep_in, frames, "--check")


if __name__ == "__main__":
    main(None if PUBLIC_DATA.exists() else f"{PUBLIC_DATA} is absent")
