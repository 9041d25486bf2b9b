"""The four detectors of Wootton, Day and Haycock, and their comparison."""
