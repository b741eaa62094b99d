"""Read damaged ARFF files for a while. Anything but a table or an InputError is a failure.

nice python benchmarks/fuzz_arff.py --minutes 10
"""

import argparse
import random
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import mtreg

SAMPLES = [
    rb"""% every type
@relation 'plant: -C 2'
@attribute y1 {0,1,2}
@attribute 'y 2' real [0,9]
@attribute "site" {north, 'far, south', "it\'s"}
@attribute note string
@attribute day date "yyyy-MM-dd'T'HH:mm:ssZ"
@data
1,2.5,north,'a\n\u00e9\101',2024-01-31T10:00:00+0100
?,?,'far, south',"b c",? % a comment
{0 2, 1 1e3, 3 x}, {0.5}
""",
    b"@RELATION r\r\n@ATTRIBUTE a NUMERIC\r\n@ATTRIBUTE b integer\r\n@ATTRIBUTE c {0,1}\r\n"
    b"@DATA\r\n\r\n1,2,0\r\n-3.5, ?, 1\r\n4,5,1\r\n",
    b"@relation r\n@attribute a date\n@attribute b date 'd MMM yy h:mm a'\n@attribute c date yyyy\n"
    b"@data\n2024-01-31T10:00:00,'1 Jan 24 2:05 PM',2024\n{}\n{2 1999}\n",
]
PIECES = [
    *(
        bytes([character])
        for character in b"{}[],'\"\\%?@ \t\r\n\x00\x1a\xff-+.:*^$09eEyMdHhaSXZzD"
    ),
    *(b"@data", b"@attribute x ", b"@relation ", b"numeric", b"string", b"date ", b"relational"),
    *(b" -C ", b"nan", b"inf", b"1e999", b"9" * 30, b"\\ud800", b"\\u12", b"''", b"{}", b"SSS"),
    *(text.encode() for text in ("é", "²", "٣", "\u2028", "\ufeff", "\x85", "İ")),
]


def damaged(rng: random.Random) -> bytes:
    data = bytearray(rng.choice(SAMPLES))
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        start = rng.randrange(len(data) + 1)
        end = start + rng.choice([0, 0, 1, 1, 4, 30])
        other = rng.choice(SAMPLES)
        copied = other[rng.randrange(len(other)) :][: rng.randrange(60)]
        piece = rng.choice(PIECES)
        repeated = piece * rng.choice([2, 4, 3000])
        data[start:end] = rng.choice([b"", piece, piece, copied, repeated, rng.randbytes(1)])
    return bytes(data[: rng.randrange(len(data) + 1)] if rng.random() < 0.05 else data)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="of CPU time")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first file")
    arguments = parser.parse_args()
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", mtreg.DataWarning)

    outcomes: Counter[str] = Counter()
    seed, slowest, end = arguments.seed, 0.0, time.process_time() + 60 * arguments.minutes
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "damaged.arff")
        while time.process_time() < end:
            path.write_bytes(damaged(random.Random(seed)))
            started = time.process_time()
            try:
                mtreg.read_table(path)
                outcomes["read"] += 1
            except mtreg.InputError:
                outcomes["refused"] += 1
            except KeyboardInterrupt:
                break
            except BaseException:  # a panic in a compiled library is no Exception
                outcomes["failed"] += 1
                print(f"Seed {seed}: {traceback.format_exc(limit=-3)}", flush=True)
            slowest = max(slowest, time.process_time() - started)
            seed += 1
    print(
        f"{outcomes.total():,} files in {time.process_time():.0f} CPU seconds: "
        f"{outcomes['read']:,} read, {outcomes['refused']:,} refused, {outcomes['failed']:,} "
        f"failed. The slowest took {slowest:.2f} s."
    )
    return 1 if outcomes["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
