import gc
import sys

import pytest
import torch
from conftest import PHASES, fit
from lightning import Callback

SAMPLES = []


class Census(Callback):
    """Counts Python's live blocks and the bytes in tensors, once the budget's tenth and then all of it have gone."""

    def on_train_batch_end(self, trainer, module, *_):
        if module.data.progress >= (0.1, 1)[len(SAMPLES)]:
            gc.collect()
            tensors = [each for each in gc.get_objects() if type(each) is torch.Tensor]
            SAMPLES.append((sys.getallocatedblocks(), sum(each.untyped_storage().nbytes() for each in tensors)))


@pytest.mark.parametrize(
    "phase", [each if each == "grid-skills" else pytest.param(each, marks=pytest.mark.slow) for each in PHASES]
)
def test_memory_is_flat_over_ten_times_the_frames(tmp_path, runs, phase):
    words = [*runs.words(phase), "--trainer.callbacks+=test_memory.Census"]
    SAMPLES.clear()
    fit(tmp_path, *words, frames=38_400)
    (early_blocks, early_bytes), (late_blocks, late_bytes) = SAMPLES
    assert late_blocks - early_blocks < 3000 and late_bytes - early_bytes < 20_000
