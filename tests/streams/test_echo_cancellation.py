import re
import runpy
import struct
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import lfilter

SCRIPT = Path(__file__).parents[2] / "docs" / "tools" / "echo_cancellation.py"


@pytest.fixture
def cancel(tmp_path, capsys):
    """Runs the tool, and returns the dB of echo that MCC and NLMS remove."""

    def run(*arguments):
        plot = tmp_path / "echo.png"
        runpy.run_path(str(SCRIPT))["main"]([*map(str, arguments), "--plot", str(plot)])
        assert plot.stat().st_size > 10_000
        return map(float, re.findall(r"(-?[\d.]+) dB", capsys.readouterr().out))

    return run


def real_signals(data_dir):
    folder = data_dir / "signals"
    return *sorted(folder.glob("speech_*.wav")), "--echo-path", folder / "g168_echo_paths.csv"


def test_the_tool_takes_any_wav_file(rng, tmp_path, cancel):
    stereo = lfilter([1], [1, -0.8], rng.normal(size=(30_000, 2)), axis=0)
    wavfile.write(tmp_path / "sound.wav", 16_000, (128 + 10 * stereo).astype(np.uint8))
    mcc, nlms = cancel(tmp_path / "sound.wav")
    assert mcc > nlms + 30


def test_a_second_speaker_and_a_recorded_path(rng, tmp_path, cancel):
    sounds = {
        "far": rng.normal(size=8000),
        "near": rng.normal(size=8000),
        "path": 0.9 ** np.arange(50),
    }
    for name, sound in sounds.items():
        wavfile.write(tmp_path / f"{name}.wav", 8000, sound)
    far, near, path = (tmp_path / f"{name}.wav" for name in sounds)
    mcc, nlms = cancel(far, "--near", near, "--echo-path", path, "--clicks", 0)
    assert mcc > nlms + 30


def wav(sound, encoding=1, bits=8, channels=1, rate=8000):
    frame = channels * bits // 8
    layout = struct.pack("<IHHIIHH", 16, encoding, channels, rate, rate * frame, frame, bits)
    body = b"WAVEfmt " + layout + b"data" + struct.pack("<I", len(sound)) + sound
    return b"RIFF" + struct.pack("<I", len(body)) + body


UNUSABLE = {
    "no bytes": (b"", "cannot read"),
    "no samples": (wav(b""), "holds no sound"),
    "no rate": (wav(b"ab", rate=0), "holds no sound"),
    "no channels": (wav(b"ab", channels=0), "cannot read"),
    "no chunks": (b"RIFF\4\0\0\0WAVE", "cannot read"),
    "cut short": (wav(b"ab")[:30], "cannot read"),
    "mu-law": (wav(b"ab", encoding=7), "PCM or float.*MULAW"),
    "NaN": (wav(struct.pack("<2f", 1, np.nan), encoding=3, bits=32), "not finite"),
    "absent": (None, "No such file"),
}


@pytest.mark.parametrize("name", UNUSABLE)
def test_an_unusable_wav_file_is_refused_in_a_line(tmp_path, cancel, name):
    content, message = UNUSABLE[name]
    if content is not None:
        (tmp_path / "odd.wav").write_bytes(content)
    with pytest.raises(SystemExit, match=rf"odd\.wav.*{message}|{message}.*odd\.wav"):
        cancel(tmp_path / "odd.wav")


@pytest.mark.parametrize("table", ["", "a,b\n1,2\n", "model,coefficient,gain\nD2,1\n"])
def test_an_unusable_table_is_refused_in_a_line(tmp_path, cancel, table):
    (tmp_path / "sound.wav").write_bytes(wav(b"ab"))
    (tmp_path / "odd.csv").write_text(table)
    with pytest.raises(SystemExit, match=r"odd\.csv"):
        cancel(tmp_path / "sound.wav", "--echo-path", tmp_path / "odd.csv")


@pytest.mark.slow
@pytest.mark.parametrize("model", ["D2", "D8"])
def test_echo_of_speech_is_cancelled(data_dir, cancel, model):
    mcc, nlms = cancel(*real_signals(data_dir), "--model", model)
    assert mcc > nlms + 30
    mcc, _ = cancel(*real_signals(data_dir), "--model", model, "--clicks", 0, "--snr", 30)
    assert mcc > 30
