import csv
import io
import json
import shutil
import subprocess
from html import escape, unescape

import docx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import lrstats as lr
from lrstats.cli.options import Output
from lrstats.cli.printing import emit
from lrstats.report.formats import save, to_csv, to_docx, to_latex, to_page
from lrstats.results.grid import Grid
from lrstats.results.markdown import to_markdown
from lrstats.results.result import Result, record

LABELS = ["<b>", "50% & $x_1$", "a|b", "=1+1", "χ² ≥ 3", "Côte naïve", "[x] *y* \\input{z}", "~a^b #1 -- `c`"]
GRID = Grid(
    ["term", "Model\n(1)", "N"],
    [[label, "-0.438**", "4,870"] for label in LABELS] + [["", "(0.107)", "-1.5e-05"]],
    title="50% <i>",
    rules=[2],
    footnotes=["* p < .05 & more"],
)
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def test_markdown_shows_labels_as_they_are():
    page = MARKDOWN.render(to_markdown(["Notes\n- one\n- two\nAfter", GRID]))
    assert all(f">{escape(label)}</td>" in page for label in LABELS)
    assert (page.count("<li>"), page.count("<td")) == (2, 27)
    assert "<p>After</p>" in page
    assert "<p>* p &lt; .05 &amp; more</p>" in page


@given(st.text("a1 _*`[]()<>|\\&;#=+.!~$-", min_size=1).map(str.strip).filter(lambda text: text[:2] not in ("", "- ")))
def test_any_paragraph_stays_text_in_markdown(text):
    assert unescape(MARKDOWN.render(to_markdown([text]))) == f"<p>{text}</p>\n"


def test_a_page_escapes_everything():
    page = to_page([GRID])
    assert "<b>" not in page
    assert "<i>" not in page
    assert all(escape(label) in page for label in LABELS)


def test_word_holds_the_labels_and_true_minus_signs():
    document = docx.Document(io.BytesIO(to_docx(["Before\x00", GRID, GRID])))
    rows = [[cell.text for cell in row.cells] for row in document.tables[1].rows]
    assert rows[0] == GRID.header
    assert rows[1:-1] == [[label, "−0.438**", "4,870"] for label in LABELS]
    assert [paragraph.text for paragraph in document.paragraphs][:3] == ["Before\\x00", GRID.title, *GRID.footnotes]


def test_csv_keeps_text_as_text_and_numbers_as_numbers():
    rows = list(csv.reader(io.StringIO(to_csv([GRID]))))
    assert [row[0] for row in rows[1:9]] == [label.replace("=1", "'=1") for label in LABELS]
    assert (rows[1][1:], rows[9]) == (["-0.438**", "4870"], ["", "'(0.107)", "-1.5e-05"])


def test_latex_escapes_labels():
    source = to_latex([GRID])
    assert r"50\% \& \$x\_1\$ & $-$0.438\rlap{$^{**}$} & 4,870 \\" in source
    assert r"\input" not in source
    assert source.count(r"\midrule") == 2


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and poppler")
def test_latex_compiles_and_prints_the_labels(tmp_path):
    long = Grid(["term", "b"], [[f"row{i} " + "word " * 30, "1.0"] for i in range(60)], "Long", footnotes=["End"])
    wide = Grid(["term", *"abcdefgh"], [["x", *["[0.123, 4.567]"] * 8]], footnotes=["Wide"])
    save([GRID, "αβγΩ ± ×\n- [one]\n- two", long, wide], tmp_path / "table.tex")
    preamble = r"\documentclass{article}\usepackage{booktabs,longtable,graphicx}"
    assert (tmp_path / "table.tex").read_text("utf-8").startswith(r"% Needs \usepackage{booktabs,longtable,graphicx}")
    (tmp_path / "paper.tex").write_text(preamble + r"\begin{document}\input{table}\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"], cwd=tmp_path, check=True, input=b"")
    text = subprocess.run(
        ["pdftotext", "paper.pdf", "-"], cwd=tmp_path, check=True, capture_output=True
    ).stdout.decode()
    assert all(part in text for part in ["<b>", "50% &", "a|b", "=1+1", "≥", "\\input{z}", "row59", "[one]"])
    assert "Overfull" not in (tmp_path / "paper.log").read_text("latin-1")


@pytest.mark.parametrize("end", ["txt", "md", "html", "tex", "docx", "CSV"])
def test_a_failed_save_leaves_the_old_file_whole(end, tmp_path, monkeypatch):
    path = tmp_path / f"table.{end}"
    save([GRID], path)
    old = path.read_bytes()

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(lr.DataError, match="No space"):
        save(["Other"], path)
    assert len(old) > 200
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (old, [path])


def test_an_unknown_extension_is_refused(tmp_path):
    with pytest.raises(lr.DataError, match=r"\.docx"):
        save([GRID], tmp_path / "table.pdf")


@record
class Words(Result):
    def tidy(self):
        mixed = pd.Series([np.float32(-0.5), np.bool_(True)], dtype=object)
        counts = pd.array([-1, None], dtype="Int64")
        return pd.DataFrame({"=w": pd.Categorical(["=1+1", "-1"]), "b": [-1 / 3, -np.inf], "n": counts, "m": mixed})

    def blocks(self):
        return [GRID]


def test_printed_csv_is_safe_and_exact(capsys):
    emit(Words(), Output(format="csv"))
    assert capsys.readouterr().out == f"'=w,b,n,m\n'=1+1,{-1 / 3},-1,-0.5\n-1,-inf,,True\n"


def test_printed_json_has_plain_values(capsys):
    emit(Words(), Output(format="json"))
    right = [{"=w": "=1+1", "b": -1 / 3, "n": -1, "m": -0.5}, {"=w": "-1", "b": "-inf", "n": None, "m": True}]
    assert json.loads(capsys.readouterr().out) == right


def test_a_document_takes_its_notes_along(tmp_path):
    emit(Words(_notes=("Two rows went.",)), Output(output=tmp_path / "a.md"))
    assert (tmp_path / "a.md").read_text("utf-8").endswith("- Two rows went.\n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "a.pdf"], "End its name"),
        (["-o", "no/a.csv"], "no folder"),
        (["-o", "a.csv", "--format", "json"], "match"),
    ],
)
def test_a_bad_output_is_refused_before_the_file_is_read(options, message, cli):
    ran = cli("evaluate", "absent.csv", "--gold", "a", "--predicted", "b", *options)
    assert ran.status == 2
    assert message in ran.err
