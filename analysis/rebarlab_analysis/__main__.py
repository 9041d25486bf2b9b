"""`python -m rebarlab_analysis` compiles every method's kernels, so that no first analysis waits for that."""

from rebarlab_analysis.analyzer import ANALYZER_MODULES, load_analyzer

for method in ANALYZER_MODULES:
    load_analyzer(method, None).warm_up()
