"""Compiles the C++ blocks of the README and the manual: `snippets.py ROOT COMPILER FLAGS...`.

A block is the body of a function. A comment on the line before it may say otherwise:

    <!-- given PARAMETERS -->   the function has these parameters
    <!-- at namespace scope -->
    <!-- from PATH -->          it must be an excerpt of that file, which the tests build
"""

import re
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(r"(?:<!-- (?P<note>[^\n]*) -->\n)?```cpp\n(?P<code>.*?)```", re.DOTALL)
PRELUDE = """
#include <fstream>
#include <iostream>
#include <tenon/fit.hpp>
#include <tenon/io.hpp>
using namespace tenon;
using Batches = Dataset<std::tuple<Array<float, batch, 784>, Array<int, batch>>>;
"""


def without_indentation(text):
    return "\n".join(line.strip() for line in text.splitlines() if line.strip())


def source_of(root, page):
    text = page.read_text()
    for number, block in enumerate(BLOCK.finditer(text)):
        line = text.count("\n", 0, block.start("code")) + 1
        kind, _, detail = (block["note"] or "given").partition(" ")
        code = f'\n#line {line} "{page}"\n{block["code"]}'
        if kind == "given":
            yield f"void {page.stem.replace('-', '_')}_{number}({detail}) {{{code}}}"
        elif block["note"] == "at namespace scope":
            yield code
        elif kind != "from":
            sys.exit(f"{page}:{line}: unknown note: {block['note']}")
        elif without_indentation(block["code"]) not in without_indentation((root / detail).read_text()):
            sys.exit(f"{page}:{line}: this block is not in {detail}")


def main(root, *command):
    root = Path(root)
    pages = [root / "README.md", *sorted(root.glob("docs/*.md"))]
    source = PRELUDE + "\n".join(part for page in pages for part in source_of(root, page))
    sys.exit(subprocess.run([*command, "-fsyntax-only", "-x", "c++", "-"], input=source, text=True).returncode)


main(*sys.argv[1:])
