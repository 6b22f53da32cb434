import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import lfilter

SCRIPT = Path(__file__).parents[2] / "docs" / "examples" / "echo_cancellation.py"


@pytest.fixture
def cancel(tmp_path, capsys):
    """Runs the example, and returns the dB of echo that MCC and NLMS remove."""

    def run(*arguments):
        plot = tmp_path / "echo.png"
        runpy.run_path(str(SCRIPT))["main"]([*map(str, arguments), "--plot", str(plot)])
        assert plot.stat().st_size > 10_000
        return map(float, re.findall(r"(-?[\d.]+) dB", capsys.readouterr().out))

    return run


def real_signals(data_dir):
    folder = data_dir / "signals"
    return *sorted(folder.glob("speech_*.wav")), "--echo-path", folder / "g168_echo_paths.csv"


def test_example_takes_any_wav_file(rng, tmp_path, cancel):
    stereo = lfilter([1], [1, -0.8], rng.normal(size=(30_000, 2)), axis=0)
    wavfile.write(tmp_path / "sound.wav", 16_000, (128 + 10 * stereo).astype(np.uint8))
    mcc, nlms = cancel(tmp_path / "sound.wav")
    assert mcc > nlms + 30


@pytest.mark.slow
@pytest.mark.parametrize("model", ["D2", "D5", "D8"])
def test_echo_of_speech_is_cancelled(data_dir, cancel, model):
    mcc, nlms = cancel(*real_signals(data_dir), "--model", model)
    assert mcc > nlms + 30
    mcc, _ = cancel(*real_signals(data_dir), "--model", model, "--clicks", 0, "--snr", 30)
    assert mcc > 30
