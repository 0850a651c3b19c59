"""One command over many scans."""
