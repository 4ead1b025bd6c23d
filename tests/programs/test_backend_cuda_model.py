"""Trains with the compiled sm_90 machine code, under gpu-model, which interprets it on the CPU.

NEP_GPU_MODEL names that program. It needs cuobjdump and nvdisasm on PATH.
"""

import os
import shutil
import subprocess
from pathlib import Path

from support import BUILD, EXAMPLE, ROOT, ProgramTest, frames_of, main

GPU_MODEL = Path(os.environ.get("NEP_GPU_MODEL", ROOT.parent / "shared/tools/gpu-model/gpu-model"))


class MachineCode(ProgramTest):
    device = "cuda"

    def launcher(self, ranks):
        return [GPU_MODEL.resolve(), "--no-timing", "--sms", "2", "--"]

    def test_training_reaches_the_cpus_errors(self):
        frames = self.write_frames("few.xyz", frames_of(EXAMPLE / "train.xyz")[:8])
        self.train("epoch 1\nbatch 2\n", "-o", "start", "--device", "cpu", frames=frames)
        self.train("epoch 25\nbatch 2\n", "-o", "cpu", "--device", "cpu", frames=frames)
        output = self.train("epoch 25\nbatch 2\n", "-o", "gpu", frames=frames)
        self.assertIn("GPU 0 (gpu-model", output)
        start, cpu, gpu = (self.rmse(name, part="train") for name in ("start", "cpu", "gpu"))
        print(f"force RMSE: {start:.4f} at first, {cpu:.4f} on the CPU, {gpu:.4f} with CUDA")
        self.assertLess(gpu, start / 2)
        self.assertAlmostEqual(gpu / cpu, 1, delta=0.1)


def skip_reason():
    if not GPU_MODEL.exists():
        return "gpu-model was not found; set NEP_GPU_MODEL"
    for tool in ("cuobjdump", "nvdisasm"):
        if not shutil.which(tool):
            return f"{tool} is not on PATH"
    command = ["cuobjdump", "--list-elf", BUILD / "bin/nep_train"]
    if b"sm_90" not in subprocess.run(command, capture_output=True, check=False).stdout:
        return "this build has no CUDA code for sm_90"
    return None


if __name__ == "__main__":
    main(skip_reason())
