"""An iteration's report: one self-contained HTML file."""

REPORT_FILE = "report.html"
