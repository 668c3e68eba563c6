"""Tables and figures as HTML, Markdown, CSV, LaTeX, SVG and PDF."""
