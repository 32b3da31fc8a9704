"""Tell from a metric's name whether a lower or a higher number is better."""

import re
from typing import Literal

Direction = Literal["lower", "higher"]

TIME = r"[mnu]s|[mnu]?secs?|(milli|micro|nano)?seconds?|minutes?|hours?"
LOWER = re.compile(
    r"\w*loss(es)?|err(or)?s?|r?mse|r?msle|mae|s?mape|mase|nll|bp[bcd]|ppl|perplexity|[wc]er|fid"
    r"|ece|brier|regret|(cross)?entropy|latency|(wall|run|cpu)?time|duration|elapsed|delay|ttft"
    r"|costs?|memory|mem|rss|vram|alloc(ation)?s|cycles|makespan|failures|failed|violations|f[pn]r"
    r"|false(posi|nega)tives?"
    rf"|{TIME}"
)
HIGHER = re.compile(
    r"acc|accuracy|f1|(roc|pr)?auc|auroc|map|ndcg|mrr|m?iou|dice|bleu|rouge\w?|psnr|ssim|r2|recall"
    r"|precision|rewards?|returns?|fitness|throughput|speedup|[fqrt]ps|[gt]?flops|coverage|pass(ed)?"
    r"|success|win|profit|sharpe"
)
SIZE = re.compile(r"[kmg]?bytes|[kmg]i?b")  # Less is better, but more in each second.
# These are higher-is-better on their own, but take the direction of a word beside them.
WEAK = re.compile(r"scores?|speed")
# With one of these, a lower-is-better word may name the opposite, as in time_saved.
REVERSING = re.compile(r"saved|savings?|reduction|improvement|gain|free|survival|left|remaining")
A_RATE = re.compile(rf"(?:\bper |/)(s|min|{TIME})$")
TIME_FOR_EACH = re.compile(rf"\b(s|{TIME})(?: per |/)\w+$")


def directions_in(name: str) -> set[Direction]:
    """Return the directions that the name's words point to: none, one, or both."""
    spaced, words = _spaced(name), words_in(name)
    if TIME_FOR_EACH.search(spaced):
        return {"lower"}
    is_rate = bool(A_RATE.search(spaced))
    words = words[:-1] if is_rate else words
    is_lower, is_higher = (any(map(kind.fullmatch, words)) for kind in (LOWER, HIGHER))
    is_lower |= not (is_rate or is_higher) and any(map(SIZE.fullmatch, words))
    if is_lower and "neg" in words:  # This is how scikit-learn names its negated errors.
        return {"higher"}
    if is_lower:
        is_mixed = is_higher or any(map(REVERSING.fullmatch, words))
        return {"lower", "higher"} if is_mixed else {"lower"}
    return {"higher"} if is_higher or is_rate or any(map(WEAK.fullmatch, words)) else set()


def words_in(name: str) -> list[str]:
    return [re.sub(r"(?<=[a-z]{3})\d+$", "", word) for word in re.findall(r"\w+", _spaced(name))]


def _spaced(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|[^\w/]|_", " ", name).lower().strip()
    return spaced.replace("false ", "false")
