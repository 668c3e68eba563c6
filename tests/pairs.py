"""What the tests of the pairwise metrics share."""

import numpy as np

from harness import Options
from harness.metrics.meteor import Meteor
from harness.metrics.rouge_l import RougeL
from harness.metrics.scorer import MetricScorer

METEOR, ROUGE = Meteor(Options()), RougeL(Options())


WORDS = (
    "oil Oil oils made make making from of the a car auto automobile cars big large dog hound get go went "
    "good well can't cannot Gonna wanna someone's well-known -- - x_y 3.5 , . ( ) \" '' ? ice_cream men man"
).split()


def fast(metric, output, reference):
    return next(iter(metric.matrices([([output], [reference])])))[0, 0]


def assert_equals_library(metric, outputs, references):
    expected = [[metric.pair(output, reference) for reference in references] for output in outputs]
    [matrix] = metric.matrices([(outputs, references)])
    np.testing.assert_allclose(matrix, expected, rtol=0, atol=metric.tolerance)


def values(outputs, metric=ROUGE):
    return {name: score.value for name, score in MetricScorer(metric).score_run(outputs).items()}
