"""Reads our reports with parsers that share no code with their writers.

The argument is a folder with one subfolder for each run. Needs junitparser and cmarkgfm.
"""

import json
import re
import sys
from html.parser import HTMLParser
from pathlib import Path

import cmarkgfm  # type: ignore[import-untyped]
from cmarkgfm.cmark import Options  # type: ignore[import-untyped]
from junitparser import Error, Failure, JUnitXml

OUR_TAGS = re.compile(
    "h[23]|p|ul|li|strong|code|pre|details|summary|sub|br|table|thead|tbody|tr|th|td"
)
ACTIVE_ON_GITHUB = re.compile(r"@\w|#\d|:\w+:")


class Comment(HTMLParser):
    """Fails on markup that is not ours, and on mentions outside code."""

    def __init__(self) -> None:
        super().__init__()
        self.open_tags: list[str] = []
        self.patch = ""
        self.in_patch = False
        self.cell_is_empty = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        assert OUR_TAGS.fullmatch(tag), tag
        self.in_patch = ("class", "language-diff") in attrs
        self.cell_is_empty = tag == "td"
        if tag != "br":
            self.open_tags.append(tag)

    def handle_endtag(self, tag: str) -> None:
        assert self.open_tags.pop() == tag, tag
        assert not self.cell_is_empty, "a table row lost a cell"
        self.in_patch = False

    def handle_data(self, data: str) -> None:
        self.cell_is_empty = False
        if self.in_patch:
            self.patch += data
        if "code" not in self.open_tags:
            assert not ACTIVE_ON_GITHUB.search(data), data
            assert "`" not in data, f"a code span was split: {data}"


def read_run(folder: Path) -> None:
    result = json.loads((folder / "result.json").read_bytes())
    report = JUnitXml.fromfile(str(folder / "junit.xml"))
    cases = [case for suite in report for case in suite]
    outcomes = {type(outcome) for case in cases for outcome in case.result}
    assert (Failure in outcomes) == (result["exit"] == "gate_failed")
    assert (Error in outcomes) == (result["exit"] not in ("success", "gate_failed"))

    evaluation = result["final_validation"] or {}
    lists = ("checks", "constraints", "guards", "benchmarks", "unmeasured")
    assert len(cases) == 1 + sum(len(evaluation.get(name, [])) for name in lists)
    if any("]]>" in check["output"] for check in evaluation.get("checks", [])):
        output = "".join(case.system_out or "" for case in cases)
        assert "]]>" in output and "CDATA" not in output

    markdown = (folder / "report.md").read_text(encoding="utf-8")
    extensions = ["table", "autolink", "strikethrough"]
    options = Options.CMARK_OPT_UNSAFE
    comment = Comment()
    comment.feed(
        cmarkgfm.markdown_to_html_with_extensions(markdown, options, extensions)
    )
    assert not comment.open_tags
    assert comment.patch == (result["best_patch"] if result["accepted"] else "")


if __name__ == "__main__":
    for run in sorted(Path(sys.argv[1]).iterdir()):
        print(run.name, flush=True)
        read_run(run)
