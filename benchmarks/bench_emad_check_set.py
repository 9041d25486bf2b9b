"""The shipped detector on the independent check lines, which are simulated and never trained on."""

from benchmarks.targets import Targets, require_shared_data
from rebarlab.readers import read
from rebarlab_workflows.analysis import analyze

TOLERANCE_MM, DEEP_MM = 50, 205


def main():
    targets, archive = Targets(), read(require_shared_data() / "emad" / "lines.csv")
    analysis = analyze(archive)
    for result in analysis.subjects:
        mesh = archive.subjects[result.subject].mesh
        cover_mm = mesh.covers[0].cover_mm
        by_line = [f for own in analysis.scans if own.subject == result.subject for f in own.findings]
        for how, findings in (("mesh", result.findings), ("lines alone", by_line)):
            found = sum(
                any(
                    one.details["line"] == at.line and abs(one.position_mm - at.position_mm) <= TOLERANCE_MM
                    for one in findings
                )
                for at in mesh.known_breaks
            )
            title, least = f"simulated check set, {cover_mm:g} mm, {how}", 6 if cover_mm <= DEEP_MM else 4
            targets.report(f"{title}: breaks found, of 6", found, "", at_least=least)
            targets.report(f"{title}: false breaks", len(findings) - found, "", at_most=1)
    targets.finish()


if __name__ == "__main__":
    main()
