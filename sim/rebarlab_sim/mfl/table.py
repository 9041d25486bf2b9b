"""Which specimen lies on the simulated scanner's table."""

import numpy as np

from rebarlab.digest import digest
from rebarlab.subject import Specimen
from rebarlab_sim.mfl.mounting import Mounted, mount
from rebarlab_sim.mfl.specimens import Block, block_for
from rebarlab_sim.scene import Scene


class Table:
    """Lays each scan's specimen down afresh, so that repeats differ as real ones do."""

    def __init__(self, scene: Scene) -> None:
        self.rng = np.random.default_rng(0)
        self._scene = scene
        self._laid_down: tuple[int, Mounted] | None = None

    def mounted(self) -> Mounted:
        active = next((active for active in self._scene() if active.job.moves_stage), None)
        scan = active.scan if active else None
        # From facts that survive a restart, so that a resumed scan finds its specimen unmoved.
        seed = int(digest(scan.subject, scan.job, scan.label), 16) if scan else 0
        if self._laid_down is None or self._laid_down[0] != seed:
            specimen = active.subject if active else None
            block = block_for(specimen) if isinstance(specimen, Specimen) else Block()
            self._laid_down, self.rng = (seed, mount(block, seed)), np.random.default_rng(seed)
        return self._laid_down[1]
