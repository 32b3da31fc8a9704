"""Find the words that are one typing error apart."""


def distance(one: str, other: str) -> int:
    """Count the insertions, deletions and substitutions that turn one word into the other."""
    above = list(range(len(other) + 1))
    for row, letter in enumerate(one, 1):
        here = [row]
        for column, other_letter in enumerate(other, 1):
            substitution = above[column - 1] + (letter != other_letter)
            here.append(min(above[column] + 1, here[-1] + 1, substitution))
        above = here
    return above[-1]


def near_pairs(words: list[str]) -> list[tuple[str, str]]:
    """Return each pair of words at a distance of 1, once, in alphabetical order."""
    distinct = sorted(set(words))
    return [
        (one, other)
        for position, one in enumerate(distinct)
        for other in distinct[position + 1 :]
        if distance(one, other) == 1
    ]
