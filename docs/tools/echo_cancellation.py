"""Cancels the echo of speech while the microphone clicks: MCC with its defaults, beside NLMS.

    python echo_cancellation.py speech.wav [more.wav ...] --echo-path g168_echo_paths.csv
    python echo_cancellation.py speech.wav --near other.wav --echo-path room.wav

The echo path is a WAV file of an impulse response, or a table of ITU-T G.168 paths with the columns
model, tap, coefficient and gain. Without one, a random decaying path is used. A room's response is
thousands of taps long, and ten seconds of speech teach a filter only part of it.
"""

import argparse
import csv
import struct
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.io import wavfile
from scipy.signal import lfilter, resample_poly

import itlkit as itl

RATE = 8000  # Of telephone speech, and of the G.168 paths.
PAUSE = RATE // 2
FRAME = RATE // 4


def read_wav(path):
    """Return the sound as one channel at 8 kHz, with a peak near 1."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Chunk")  # Tags such as the title.
            rate, samples = wavfile.read(path)
    # SciPy has no one error for a damaged header.
    except (OSError, ValueError, struct.error, ArithmeticError, UnboundLocalError) as error:
        raise SystemExit(f"cannot read {path} as a PCM or float WAV file: {error}") from None
    if not samples.size or not rate:
        raise SystemExit(f"{path} holds no sound")
    if not np.isfinite(samples).all():
        raise SystemExit(f"{path} holds samples that are not finite")
    sound = samples.reshape(len(samples), -1).mean(axis=1)
    sound -= 128 * (samples.dtype == np.uint8)
    if not sound.any():
        raise SystemExit(f"{path} is silent")
    return resample_poly(sound / np.abs(sound).max(), RATE, rate)


def read_echo_path(path, model, rng):
    if path is None:
        return rng.normal(size=96) * np.exp(-np.arange(96) / 15) / 4
    if path.suffix.lower() == ".wav":
        return read_wav(path)
    paths = {}
    try:
        with path.open(encoding="utf-8", newline="") as table:
            for row in csv.DictReader(table, restval=""):
                tap = float(row["coefficient"]) * float(row["gain"])
                paths.setdefault(row["model"], []).append(tap)
    except (OSError, ValueError, KeyError, csv.Error) as error:
        raise SystemExit(f"cannot read {path} as a table of echo paths: {error!r}") from None
    if model not in paths:
        raise SystemExit(f"{path} has no model {model}; it has {', '.join(paths) or 'none'}")
    return np.array(paths[model])


def reduction(echo, estimate):
    """Return the echo's energy over that of what is left of it, in dB, along the last axis."""
    return 10 * np.log10(np.sum(echo**2, axis=-1) / np.sum((echo - estimate) ** 2, axis=-1))


def frames(signal):
    return signal[: len(signal) // FRAME * FRAME].reshape(-1, FRAME)


def draw(microphone, echo, results, path):
    figure, (top, middle, bottom) = plt.subplots(3, figsize=(9, 7), sharex=True, layout="tight")
    seconds = np.arange(len(echo)) / RATE
    top.plot(seconds, microphone, color="silver", linewidth=0.4, label="microphone")
    top.plot(seconds, echo, color="black", linewidth=0.4, label="the echo in it")
    top.set(ylabel="signal")
    speaking = frames(echo).std(axis=1) > 0.1 * echo.std()
    for name, result in results.items():
        curve = np.full(len(speaking), np.nan)
        curve[speaking] = reduction(frames(echo)[speaking], frames(result.output)[speaking])
        middle.plot(frames(seconds).mean(axis=1), curve, ".-", label=name)
    middle.set(ylabel="echo reduction (dB)")
    middle.grid()
    bottom.semilogy(seconds, results["MCC"].bandwidth, linewidth=0.6)
    bottom.set(xlabel="seconds", ylabel="MCC's kernel width", ylim=(1e-4 * echo.std(), None))
    for axes in (top, middle):
        axes.legend(loc="lower right", ncols=2)
    figure.savefig(path, dpi=120)
    plt.close(figure)


def main(argv=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("speech", nargs="+", type=Path, help="WAV files, played with pauses")
    parser.add_argument("--echo-path", type=Path, help="a WAV file or a table of G.168 paths")
    parser.add_argument("--model", default="D2", help="the table's path (default: D2)")
    parser.add_argument("--near", type=Path, help="a WAV file that is spoken over the last 4 s")
    parser.add_argument("--clicks", type=float, default=0.01, help="their share (default: 0.01)")
    parser.add_argument("--snr", type=float, default=40, help="echo over noise (default: 40 dB)")
    parser.add_argument("--plot", type=Path, default="echo_cancellation.png")
    arguments = parser.parse_args(argv)

    rng = np.random.default_rng(0)
    speech = np.concatenate([np.r_[read_wav(path), np.zeros(PAUSE)] for path in arguments.speech])
    speech = np.tile(speech, -(-10 * RATE // len(speech)))  # At least ten seconds.
    path = read_echo_path(arguments.echo_path, arguments.model, rng)
    echo = lfilter(path, 1, speech)
    clicks = 10 * (rng.random(len(echo)) < arguments.clicks)
    noise = (10 ** (-arguments.snr / 20) + clicks) * rng.normal(size=len(echo))
    if arguments.near:
        near = read_wav(arguments.near)
        noise[-4 * RATE :] += np.resize(near / near.std(), 4 * RATE)
    microphone = echo + echo.std() * noise

    n_taps = max(128, len(path))
    results = {
        "MCC": itl.filters.MCC(n_taps).run(speech, microphone),
        "NLMS": itl.filters.LMS(n_taps, step=0.5).run(speech, microphone),
    }
    later = slice(len(echo) // 2, None)
    print(f"{n_taps} taps, over the second half of {len(echo) / RATE:.0f} seconds")
    for name, result in results.items():
        print(f"{name}: {reduction(echo[later], result.output[later]):.1f} dB less echo")
    draw(microphone, echo, results, arguments.plot)
    print(f"Saved {arguments.plot}")


if __name__ == "__main__":
    main()
