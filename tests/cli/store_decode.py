"""Decodes a database by docs/storage.md alone, and shares no code with the programs.

Usage: store_decode.py FILE METRIC
For a metric whose formula is one counter, prints a line of JSON for each stored record.
"""
import json
import sqlite3
import struct
import sys
from itertools import islice

MASK = 2**64 - 1
REASONS = [None, 'unsupported', 'denied', 'busy', 'waiting', 'paused', 'idle', 'not_scheduled',
           'offline', 'lost', 'warming_up', 'undefined']


def words(data):
    return struct.unpack(f'<{len(data) // 8}Q', data)


def checksum_of(data):
    total = len(data)
    for word in words(data + bytes(8 - len(data) % 8)):
        total = (((total << 31 | total >> 33) & MASK) ^ word) * 0x9e3779b97f4a7c15 & MASK
    return total


def checked(data, checksum):
    assert checksum_of(data) == checksum & MASK, 'wrong checksum'
    return data


def word_of(value):
    if value is None or isinstance(value, int):
        return MASK if value is None else value & MASK
    return checksum_of(value.encode() if isinstance(value, str) else value)


def check_row(*values):
    checked(b''.join(struct.pack('<Q', word_of(value)) for value in values[:-1]), values[-1])


def varint(data):
    """Returns the value, and the bytes that follow it."""
    length = next(i for i, byte in enumerate(data) if byte < 0x80) + 1
    return sum((byte & 0x7f) << 7 * i for i, byte in enumerate(data[:length])), data[length:]


def column(data, n):
    first, data = varint(data) if data else (0, data)
    values = [first]
    while len(values) < n:
        count = min(16, n - len(values))
        width = data[0] if data else 0
        end = 1 + (count * width + 7) // 8
        bits, data = int.from_bytes(data[1:end], 'little'), data[end:]
        for i in range(count):
            code = bits >> i * width & (1 << width) - 1
            values.append(values[-1] + (code >> 1 ^ -(code & 1)) & MASK)
    assert not data, 'a column is too long'
    return values


def columns(chunk, n):
    while chunk:
        length, rest = varint(chunk)
        yield column(rest[:length], n)
        chunk = rest[length:]


def batch_records(db, batch):
    check_row(*batch)
    table = 'journal' if batch['in_journal'] else 'chunks'
    found, chunk = [], batch['chunk']
    while len(found) < batch['n_columns']:
        row = db.execute(f'SELECT data, checksum FROM {table} WHERE id = ?', [chunk]).fetchone()
        more = list(columns(checked(*row), batch['n_records']))
        assert len(more) == min(256 if found else 5, batch['n_columns'] - len(found))
        found += more
        chunk += 1
    return zip(*found)


def layout(db, layout_id):
    row = db.execute('SELECT json, checksum FROM layouts WHERE id = ?', [layout_id]).fetchone()
    return json.loads(checked(row['json'].encode(), row['checksum']))


def describe(record, layout, metric):
    formula = {each['name']: each.get('formula', '') for each in layout['metrics']}.get(metric, '')
    rows = [(shape, row) for shape in layout['shapes'] for row in shape['rows']]
    states, at, found = record[len(record) - len(rows):], 5, {}
    for (shape, (row_id, _)), state in zip(rows, states):
        for i, counter in enumerate(shape['counters']):
            if counter['name'] == formula.strip("'"):
                found[f"{shape['level']}{row_id}"] = {
                    'count': record[at + 3 + i] * counter['scale'],
                    'seconds': record[at] / 1e9,
                    'reason': None if record[at] else REASONS[state & 0xff],
                    'members': state >> 9}
        at += 3 + len(shape['counters'])
    assert at + len(rows) == len(record), 'a record does not fit its layout'
    return {'end_us': record[0], 'seconds': record[3] / 1e9, 'intervals': record[4], 'rows': found}


def job_records(data, meaning):
    n_columns = 5 + sum(len(shape['rows']) * (4 + len(shape['counters']))
                        for shape in meaning['shapes'])
    if len(data) == 8 * n_columns:
        return [words(data)]
    size, rest = varint(data)
    return zip(*islice(columns(rest[size:], column(rest[:size], 1)[0]), n_columns))


def main(path, metric):
    assert list(columns(bytes.fromhex('05ac02032c00' '00' '0105'), 4)) == [
        [300, 302, 299, 299], [0] * 4, [5] * 4]
    db = sqlite3.connect(f'file:{path}?mode=ro', uri=True)
    db.row_factory = sqlite3.Row
    for batch in db.execute('SELECT * FROM batches WHERE tier < 4'):
        span = db.execute('SELECT * FROM spans WHERE seq = ?', [batch['span']]).fetchone()
        meaning = layout(db, span['sums_layout' if batch['tier'] in (1, 3) else 'layout'])
        seq = batch['seq']
        for record in batch_records(db, batch):
            print(json.dumps({'tier': batch['tier'], 'seq': seq,
                              **describe(record, meaning, metric)}))
            seq += record[4]
        assert seq == batch['end_seq']
    for row in *db.execute('SELECT * FROM jobs'), *db.execute('SELECT * FROM job_places'):
        check_row(*row)
    tables = ['job_intervals', 'job_minutes'][:db.execute('PRAGMA user_version').fetchone()[0]]
    for row in (row for table in tables for row in db.execute(f'SELECT * FROM {table}')):
        check_row(*row[1:])
        meaning = layout(db, row['layout'])
        for record in job_records(row['record'], meaning):
            print(json.dumps({'job': row['job'], **describe(record, meaning, metric)}))


main(*sys.argv[1:])
