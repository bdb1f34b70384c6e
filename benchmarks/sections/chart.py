"""One line chart: confined, in a fresh process, and unconfined in a warm one. Then library imports."""

import asyncio
import io
import sys
import time
from importlib.resources import files
from statistics import median

from PIL import Image

from agents.sandbox import Sandbox
from benchmarks.report import MeasurementError, Report, Row, Target, better_by, within
from tests.fakes import script

PAGE = "sandbox.md"
ROUNDS = 9
PAUSE_SECONDS = 1  # Less than the model calls that precede any real run take.

DRAW = f"""
import matplotlib.pyplot as plt
plt.plot({list(script.UK_GDP)}, {list(script.UK_GDP.values())}, marker="o")
plt.xticks({list(script.UK_GDP)})
plt.title("UK GDP")
plt.xlabel("Year")
plt.ylabel("billion US dollars")
"""
# The others get the sandbox's style, resolution and light compression, and its way of cropping in one pass.
STYLE = f"""
import matplotlib.style
matplotlib.use("agg")
matplotlib.style.use({str(files("agents.sandbox") / "chart.mplstyle")!r})
"""
SAVE = """
figure = plt.gcf()
box = figure.get_tightbbox().padded(0.15)
figure.savefig(image, format="png", dpi=234, bbox_inches=box, pil_kwargs={"compress_level": 1})
plt.close()
"""
IMPORTS = {
    "statsmodels": "import statsmodels.api, statsmodels.formula.api",
    "scikit-learn": "from sklearn.cluster import KMeans; from sklearn.preprocessing import StandardScaler",
    "seaborn": "import seaborn",
    "python-pptx": "import pptx",
    "python-docx": "import docx",
    "XlsxWriter": "import xlsxwriter",
}


async def measure():
    sandbox = Sandbox()

    async def confined():
        outcome = await sandbox.run(DRAW)
        if not outcome.files:
            raise MeasurementError(f"The sandbox drew no chart: {outcome.error}")
        return outcome.files[0].data

    exec(STYLE, {})
    ways = {
        "confined": (PAUSE_SECONDS, confined),
        "back to back": (0, confined),
        "fresh": (PAUSE_SECONDS, _fresh),
        "warm": (PAUSE_SECONDS, _unconfined),
    }
    try:
        rounds = [[await _timed(*way) for way in ways.values()] for _ in range(1 + ROUNDS)][1:]
        starts = {name: [await _started(sandbox, code) for _ in range(1 + ROUNDS)] for name, code in IMPORTS.items()}
    finally:
        await sandbox.close()
    ours, rushed, fresh, warm = map(median, zip(*rounds, strict=True))
    rows = [
        Row("A confined chart", "ms", ours, fresh, "a fresh process", better_by(8)),
        Row("A confined chart", "ms", ours, warm, "unconfined, in process", within(1.5)),
        Row("Another straight after it", "ms", rushed, warm, "unconfined, in process"),
    ]
    for name, (first, *later) in starts.items():
        rows.append(
            Row(f"A run that imports {name}", "ms", median(later), first, "the first", Target("< 150 ms", _is_quick))
        )
    return Report(rows)


def _is_quick(row):
    return row.ours < 0.150


async def _started(sandbox, code):
    await asyncio.sleep(PAUSE_SECONDS)
    began = time.perf_counter()
    if error := (await sandbox.run(code)).error:
        raise MeasurementError(error)
    return time.perf_counter() - began


async def _timed(pause, draw):
    await asyncio.sleep(pause)
    began = time.perf_counter()
    png = await draw()
    seconds = time.perf_counter() - began
    Image.open(io.BytesIO(png)).verify()
    return seconds


async def _fresh():
    code = f"import sys\nimage = sys.stdout.buffer{STYLE}{DRAW}{SAVE}"
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", code, stdout=asyncio.subprocess.PIPE)
    return (await process.communicate())[0]


async def _unconfined():
    exec(DRAW + SAVE, {"image": (image := io.BytesIO())})
    return image.getvalue()
