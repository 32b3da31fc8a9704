"""Find a name's mentions in the forms that programs print: pairs, tables and JSON."""

import bisect
import itertools
import json
import re
from collections import deque
from collections.abc import Iterator

from .mentions import BAR, COUNTER, EMPTY_WORD, WORD, Kind, Mention, kind_of, subject_of
from .printed_values import NUMBER, SURELY_A_UNIT, Term, Value, value_at

COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
MOST_PLACES = 3000  # of one name, from the end of the output
LONGEST_BLOCK = 500  # lines of a table, or between a heading and its value
LONGEST_CONTEXT = 300  # characters of a line, before a name
STARTS_JSON = re.compile(r'^[ \t]*(?=\{\s*"|\[\s*\{)', re.M)
NAME_FIELDS = ("name", "benchmark", "command", "id")
WALL = r"[|│┃║]"
SIGN = re.compile(r"""["']?(?: ?\((?P<unit>[^()]{1,20})\))?[ \t]*[:=][ \t]*""")
GAP = re.compile(rf"(?: ?\((?P<unit>[^()]{{1,20}})\))?(?: is| was| of)?(?:[ \t↑↓]|{WALL})+")
COLUMN_GAP = re.compile(rf"[ \t]*{WALL}[ \t]*|[ \t]*\t[ \t]*| {{2,}}")
WORD_BEFORE = re.compile(r"(?<![\w=./-])([^\W\d][\w-]*) $")
NUMBER_BEFORE = re.compile(rf"(?<!\S)({NUMBER}) ?$")
A_RATE = re.compile(r"\w+/(s|sec|op|it|iter)")
TAGS = re.compile(r"\b\w+=[^\W\d][\w./-]*")
QUALIFIER = re.compile(r" *(?:\(([^\W\d][^()\d]*)\)|(?:on|for|with) ([^\W\d][\w -]*))")
TIMEIT = re.compile(r"\d+ loops?, ")  # Each such line is a benchmark of its own.
QUOTED_SOURCE = re.compile(r'(?m)^(  File ".*", line \d+.*\n)    \S.*')  # in a traceback
DECORATED = re.compile(r"\s*(([=#*]|--|\[).*|.*:)\s*")
CELLS = [
    re.compile(rf"(?<={WALL})[^|│┃║]+(?={WALL})|^[^|│┃║]*\w[^|│┃║]*(?={WALL})|(?<={WALL}).*\w.*"),
    re.compile(r"[^\s±]+(?: [^\s±]+)*"),
    re.compile(r"[^,]+|(?<![^,])(?=,)"),
    re.compile(r"\S+"),
]
UNIT_OF_TABLE = re.compile(r"\(time in (\w+)\)")


class Output:
    """All that a command printed."""

    def __init__(self, printed: str) -> None:
        self.text = COLOUR.sub("", printed).replace("\r\n", "\n").replace("\r", "\n")
        self.text = QUOTED_SOURCE.sub(r"\1", self.text)
        self.lines = self.text.split("\n")
        self._starts = [0, *itertools.accumulate(len(line) + 1 for line in self.lines)]
        self.documents = list(deque(self._documents(), maxlen=MOST_PLACES))
        self._document_starts = [start for start, _, _ in self.documents]

    def line_at(self, offset: int) -> tuple[int, int]:
        """Return the number of the line that holds this offset, and where that line starts."""
        number = bisect.bisect(self._starts, offset) - 1
        return number, self._starts[number]

    def places_of(self, name: str) -> list[re.Match[str]]:
        found = re.finditer(rf"(?<![\w./@-]){re.escape(name)}(?![\w/@]|[.-]\w)", self.text)
        return [place for place in list(found)[-MOST_PLACES:] if not self._in_json(place.start())]

    def mentions_of(self, name: str) -> list[Mention]:
        found: list[Mention] = []
        for place in self.places_of(name):
            found += list(self._pairs_at(place)) or self._column_at(place)
        for start, end, data in self.documents:
            found += _in_document(name, data, self.text[start:end], start)
        return sorted(found, key=lambda mention: mention.start)

    def _documents(self) -> Iterator[tuple[int, int, object]]:
        """A whole line is decoded apart, since an error would count all the lines before it."""
        decoder, end = json.JSONDecoder(parse_int=float), 0
        for opening in STARTS_JSON.finditer(self.text):
            if (start := opening.end()) >= end:
                line = self.lines[self.line_at(start)[0]].strip()
                source, offset = (line, start) if line[-1] in "}]" else (self.text, 0)
                try:
                    data, length = decoder.raw_decode(source, start - offset)
                except (ValueError, RecursionError):
                    continue
                yield start, (end := offset + length), data

    def _in_json(self, offset: int) -> bool:
        number = bisect.bisect(self._document_starts, offset) - 1
        return number >= 0 and offset < self.documents[number][1]

    def _pairs_at(self, place: re.Match[str]) -> Iterator[Mention]:
        """Read `name: 1`, `name=1`, `name 1`, a table's row, or Go's `1 ns/op`."""
        (number, offset), name = self.line_at(place.start()), place[0]
        line, end = self.lines[number], place.end() - offset
        before = line[: place.start() - offset][-LONGEST_CONTEXT:]
        link = SIGN.match(line, end) or GAP.match(line, end)
        value = link and value_at(line, link.end())
        is_signed = link is not None and link.re is SIGN and not BAR.match(line, link.end())
        leading = NUMBER_BEFORE.search(before) if A_RATE.fullmatch(name) else None
        if leading and not is_signed and (not value or "/" in value.terms[0].unit):
            start = place.start() - len(before) + leading.start()
            value = value_at(leading[1])
            yield self._mention(name, value, start, before[: leading.start()], number)
            return
        if not link or not (value or is_signed):
            return
        word = WORD_BEFORE.search(before)
        if word and not EMPTY_WORD.fullmatch(word[1]) and not SURELY_A_UNIT.fullmatch(word[1]):
            name, before = f"{word[1].lower()} {name}", before[: word.start()]
        context = " ".join([before, *TAGS.findall(line[end : end + LONGEST_CONTEXT])])
        value = _with_unit(value, link["unit"] or "")
        first = self._mention(name, value, offset + link.end(), context, number)
        if value and first.kind is not Kind.PROGRESS and (said := QUALIFIER.match(line, value.end)):
            first = first._replace(subject=first.subject + subject_of(said[0]), after=said[0])
        if TIMEIT.match(line):
            first = first._replace(subject=(f"line {number}",))
        others = list(_next_cells(line, value)) if value and COLUMN_GAP.search(link[0]) else []
        if is_signed or not others:
            yield first
            return
        for column, (start, cell) in enumerate([(link.end(), value), *others]):
            subject = (*first.subject, f"column {column}")
            yield first._replace(value=cell, start=offset + start, subject=subject, kind=Kind.PLAIN)

    def _mention(
        self, label: str, value: Value | None, start: int, context: str, number: int
    ) -> Mention:
        heading = self._heading_of(number)
        kind = kind_of(context)
        if kind is Kind.PLAIN and not BAR.search(heading):
            kind = kind_of(heading)
        subject = subject_of(heading) + subject_of(context)
        return Mention(label, value, start, kind, subject, heading.strip())

    def _heading_of(self, number: int) -> str:
        """Return the line that an indented one is under, or a decorated one just above."""
        if indent := _indent_of(self.lines[number]):
            above = reversed(self.lines[max(0, number - LONGEST_BLOCK) : number])
            found = next((ln for ln in above if ln.strip() and _indent_of(ln) < indent), "")
            # A line with a fraction in it is a result itself, however it is indented.
            is_heading = found.startswith("Benchmark") or not re.search(r"\d\.\d", found)
            return found[:LONGEST_CONTEXT] if is_heading else ""
        for line in reversed(self.lines[max(0, number - 10) : number]):
            if not re.search(r"\d\.\d|[:=] *\d", line):
                return line[:LONGEST_CONTEXT] if DECORATED.fullmatch(line) else ""
        return ""

    def _column_at(self, place: re.Match[str]) -> list[Mention]:
        """Read the rows below, if the name heads a table's column."""
        (number, _), name = self.line_at(place.start()), place[0]
        header = re.sub(rf":? *({BAR.pattern}).*", "", self.lines[number])
        title = re.compile(rf"(\w+\()?{re.escape(name)}\)?( ?[(\[](?P<unit>[^()]+)[)\]])?")
        for splitter in CELLS:
            titles = [cell.strip() for cell in splitter.findall(header)]
            ours = [(n, found) for n, text in enumerate(titles) if (found := title.fullmatch(text))]
            if ours and len(titles) > 1 and not any(map(_whole_value, titles)):
                stated = UNIT_OF_TABLE.search(header)
                unit = ours[0][1]["unit"] or (stated[1] if stated else "")
                if rows := list(self._rows(name, number, splitter, titles, ours[0][0], unit)):
                    return rows
                below = "".join(self.lines[number + 1 : number + 3])
                if splitter in CELLS[:2] and re.search(r"\d", below):
                    return [Mention(name, None, place.end())]
        return []

    def _rows(
        self,
        name: str,
        header: int,
        splitter: re.Pattern[str],
        titles: list[str],
        column: int,
        unit: str,
    ) -> Iterator[Mention]:
        for number in range(header + 1, min(len(self.lines), header + 100 * LONGEST_BLOCK)):
            if not re.search(r"\w", line := self.lines[number]):
                continue
            cells = list(splitter.finditer(line))
            shift = len(cells) - len(titles)  # The rows' names may have no title.
            texts = [each[0].strip() for each in cells]
            if shift not in (0, 1) or not (value := _whole_value(texts[column + shift])):
                if len(texts) > 2 and any(map(_whole_value, texts)) and number > header + 1:
                    continue  # This row has a cell empty.
                return
            cell = cells[column + shift]
            if "Units" in titles:
                unit = texts[titles.index("Units") + shift]
            names = " ".join(text for text in texts if not value_at(text))
            is_series = not shift and bool(COUNTER.fullmatch(titles[0]))
            kind = Kind.PROGRESS if is_series else kind_of(names)
            subject = subject_of(names) if is_series else (names or texts[0] if column else names,)
            start = self._starts[number] + cell.start() + _indent_of(cell[0])
            yield Mention(name, _with_unit(value, unit), start, kind, subject, titles[column])


def _in_document(name: str, data: object, text: str, offset: int) -> list[Mention]:
    """A nested field goes by any end of its path. One that has the whole name comes first."""
    key = name.rpartition(".")[2]
    if key.isascii() and key not in text:
        return []
    fields = [each for each in fields_in(data) if each[0][-1] in (name, key)]
    keys = "|".join(
        re.escape(json.dumps(k, ensure_ascii=a)) for k in {name, key} for a in (False, True)
    )
    starts = [place.end() for place in re.finditer(rf"(?:{keys})\s*:\s*", text)]
    found = []
    for (path, record), start in zip(fields, starts, strict=False):
        whole, held = ".".join(path), record[path[-1]]
        if f".{whole}".endswith(f".{name}") and not isinstance(held, dict):
            tags = " ".join(v for v in record.values() if isinstance(v, str) and WORD.fullmatch(v))
            is_series = any(map(COUNTER.fullmatch, record))
            above = tuple(part for part in path[:-1] if not (is_series and part.isdigit()))
            heading = next((part for part in above[1:] + above if f'"{part}"' in text), "")
            kind = Kind.PROGRESS if is_series else Kind.PLAIN
            value = value_of_field(record, path[-1])
            subject = (*above, *subject_of(tags)) if whole != name else subject_of(tags)
            found.append(Mention(name, value, offset + start, kind, subject, heading, whole))
    return [each for each in found if each.path == name] or found


def fields_in(
    data: object, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], dict[str, object]]]:
    """Yield each field's path, and the object that has it. An item of a list goes by its name."""
    if isinstance(data, dict):
        for key, value in data.items():
            yield (*path, key), data
            yield from fields_in(value, (*path, key))
    elif isinstance(data, list):
        for number, item in enumerate(data):
            names = [item.get(field) for field in NAME_FIELDS] if isinstance(item, dict) else []
            own = next((each for each in names if isinstance(each, str)), str(number))
            yield from fields_in(item, (*path, own))


def value_of_field(record: dict[str, object], key: str) -> Value | None:
    held = record[key]
    if isinstance(held, list) and len(held) == 1:
        held = held[0]
    if not isinstance(held, float | str | None):
        return None
    units = [record.get(field) for field in (f"{key}Unit", f"{key}_unit", "time_unit", "unit")]
    unit = next((each for each in units if isinstance(each, str)), "")
    return _with_unit(_whole_value(str(held)), unit)


def _whole_value(text: str) -> Value | None:
    """A remark in brackets may follow, as in pytest-benchmark's `12.3 (1.0)`."""
    value = value_at(text)
    return value if value and re.fullmatch(r"( *\(.*)?", text[value.end :]) else None


def _with_unit(value: Value | None, unit: str) -> Value | None:
    if value and SURELY_A_UNIT.fullmatch(unit) and not value.terms[0].unit:
        return value._replace(terms=(Term(value.terms[0].number, unit),))
    return value


def _next_cells(line: str, value: Value) -> Iterator[tuple[int, Value]]:
    while (gap := COLUMN_GAP.match(line, value.end)) and (cell := value_at(line, gap.end())):
        yield gap.end(), (value := cell)


def _indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())
