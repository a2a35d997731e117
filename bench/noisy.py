"""The history of a noisy node, as our database and as Prometheus' blocks."""
import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from programs import ROOT, built, output, scratch, unpacked

START = 1735689600  # any time at which a block of Prometheus begins
BULK_FLUSH_SECONDS = 300  # quicker to make, and compaction leaves the same chunks


@dataclass(frozen=True)
class NoisyNode:
    cpus: int
    kinds: int
    hours: int
    seed: int = 0

    @property
    def values(self) -> int:
        return self.cpus * self.kinds * self.hours * 3600

    @property
    def end(self) -> int:
        return START + self.hours * 3600

    def generate(self, *destination: object) -> None:
        output(built("noisy_node"), self.cpus, self.kinds, START, self.hours * 3600, self.seed,
               *destination)

    def database(self, folder: Path, flush_seconds: int = BULK_FLUSH_SECONDS) -> Path:
        self.generate("database", folder / "noisy.db", flush_seconds)
        return folder / "noisy.db"

    def blocks(self) -> Path:
        """They are slow to make, so they are kept under build/ until the model changes."""
        model = repr(self).encode() + (ROOT / "bench/noisy_node.c").read_bytes()
        blocks = ROOT / "build/bench" / hashlib.sha256(model).hexdigest()[:16]
        if not blocks.exists():
            draft = blocks.with_suffix(".new")
            shutil.rmtree(draft, ignore_errors=True)
            with scratch() as folder:
                self.generate("openmetrics", folder)
                for text in folder.iterdir():
                    output(unpacked("prometheus", "promtool"), "tsdb", "create-blocks-from",
                           "openmetrics", text, draft)
            draft.rename(blocks)
        return blocks
