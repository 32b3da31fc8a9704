import random
import unittest

from spelling import near_pairs


def one_edit_from(word, letters):
    cuts = [(word[:n], word[n:]) for n in range(len(word) + 1)]
    edits = {
        start + new + end[dropped:]
        for start, end in cuts
        for new in ["", *letters]
        for dropped in (0, 1)
    }
    return edits - {word}


class NearPairs(unittest.TestCase):
    def test_each_kind_of_error(self):
        words = ["cat", "cut", "cart", "at", "act", "cat"]
        expected = [("act", "at"), ("at", "cat"), ("cart", "cat"), ("cat", "cut")]
        self.assertEqual(near_pairs(words), expected)

    def test_random_words_like_the_benchmarks(self):
        """They are new each time, so that no answer can be learnt by heart."""
        words = ["".join(random.choices("aeinst", k=random.randint(0, 8))) for _ in range(250)]
        near = {word: one_edit_from(word, "aeinst").intersection(words) for word in words}
        expected = sorted((word, other) for word in near for other in near[word] if word < other)
        self.assertEqual(near_pairs(words), expected)
