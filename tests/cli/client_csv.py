"""Checks that stdin is CSV with one header row and equal field counts, and prints it as JSON."""
import csv
import io
import json
import sys

text = sys.stdin.buffer.read().decode()
assert text.endswith("\r\n"), "the last record is cut short"
header, *records = csv.reader(io.StringIO(text, newline=""), strict=True)
assert len(set(header)) == len(header), "two columns have one name"
assert header not in records, "the header comes again"
assert all(len(record) == len(header) for record in records), "the field counts differ"
json.dump([dict(zip(header, record)) for record in records], sys.stdout)
