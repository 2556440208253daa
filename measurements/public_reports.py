"""Asks `doctor` about the versions in each of public_reports.toml, and counts the reports that it warns of."""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path


def main() -> None:
    reports = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())["report"]
    warned = other = 0
    for report in reports:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "pins.txt").write_text("\n".join(report["pins"]))
            command = [sys.executable, "-m", "pinproof", "doctor", "--lock", "pins.txt"]
            answer = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if answer.returncode > 1:
            sys.exit(answer.stderr)
        is_warned = "warning" in report and report["warning"] in answer.stdout
        warned += is_warned
        other += answer.returncode == 1 and not is_warned
        print(f"{report['url']}: {report['failure']}\n{answer.stdout}")
    print(f"Of {len(reports)} reports, doctor warns of {warned}, and only of other things in {other}.")


if __name__ == "__main__":
    main()
