"""In the guest: the simulated i915 refuses, loses, wraps and falls silent as the real one does."""
import ctypes
import errno
import fcntl
import glob
import os
import select
import struct
import time

ADD_CONFIG, REMOVE_CONFIG, PERF_OPEN, GETPARAM = 0x40486477, 0x40086478, 0x40106476, 0xC0106446
ENABLE, NONBLOCK, DISABLED = 0x6900, 2, 4
SAMPLE, REPORT_LOST, BUFFER_LOST, RECORD = 1, 2, 3, 264
ADDRESS = "0000:00:02.0"
UUID = "00000000-0000-4000-8000-00000000000%d"
ACTIVE_AND_STALL = [0xE458, 0x5004]


def write(path, text):
    with open(path, "w") as file:
        file.write(text)


def control(name, text):
    write("/sys/kernel/simi915/skl/" + name, text)


def drm(pattern, address=ADDRESS):
    return glob.glob(f"/sys/bus/pci/devices/{address}/drm/{pattern}")


def open_node(address=ADDRESS):
    return os.open("/dev/dri/" + os.path.basename(drm("renderD*", address)[0]), os.O_RDWR)


def ioctl(fd, request, layout, *values):
    return fcntl.ioctl(fd, request, bytearray(struct.pack(layout, *values)))


def add_config(node, number, mux=(), boolean=(), flex=()):
    lists = [(ctypes.c_uint32 * len(writes))(*writes) for writes in (mux, boolean, flex)]
    return ioctl(node, ADD_CONFIG, "36s3I3Q", (UUID % number).encode(),
                 *(len(writes) // 2 for writes in lists), *map(ctypes.addressof, lists))


def open_stream(node, config, flags=NONBLOCK, layout=10, exponent=17, poll_ns=5_000_000):
    pairs = (ctypes.c_uint64 * 10)(2, 1, 3, config, 4, layout, 5, exponent, 8, poll_ns)
    return ioctl(node, PERF_OPEN, "IIQ", flags, 5, ctypes.addressof(pairs))


def refused(number, function, *arguments, **options):
    try:
        function(*arguments, **options)
    except OSError as error:
        assert error.errno == number, error
    else:
        raise AssertionError(f"no {errno.errorcode[number]}")


def records(stream):
    """Yield (type, report) for ever."""
    while True:
        assert select.select([stream], [], [], 60)[0]
        data = os.read(stream, 1000)
        while data:
            kind, _, size = struct.unpack_from("IHH", data)
            assert size == (RECORD if kind == SAMPLE else 8) and size <= len(data)
            yield kind, data[8:size]
            data = data[size:]


def counters(report):
    """The timestamp, the clock, and A7."""
    words = struct.unpack("64I", report)
    return words[1], words[3], words[4 + 7] | report[160 + 7] << 32


def a7_percent(stream):
    reports = records(stream)
    first, *_, last = (counters(next(reports)[1]) for _ in range(4))
    return 100 * ((last[2] - first[2]) % 2**40) / ((last[1] - first[1]) % 2**32) / 24


def configurations(node):
    refused(errno.EINVAL, add_config, node, 1)
    refused(errno.EINVAL, add_config, node, 1, flex=[0xE460, 0])
    refused(errno.EINVAL, add_config, node, 1, mux=[0xE458, 0])
    refused(errno.EINVAL, add_config, node, 1, boolean=[0xD900, 0])
    refused(errno.EINVAL, add_config, open_node("0000:00:03.0"), 1, boolean=[0xDD40, 0])
    config = add_config(node, 1, boolean=[0x2740, 0])
    refused(errno.EADDRINUSE, add_config, node, 1, flex=ACTIVE_AND_STALL)
    with open(drm(f"card*/metrics/{UUID % 1}/id")[0]) as file:
        assert int(file.read()) == config

    stream = open_stream(node, config)
    assert 5 < a7_percent(stream) < 50, "an unwritten flexible register selects one pipe"
    ioctl(node, REMOVE_CONFIG, "Q", config)
    refused(errno.ENOENT, ioctl, node, REMOVE_CONFIG, "Q", config)
    assert not drm(f"card*/metrics/{UUID % 1}")
    os.close(stream)
    refused(errno.EINVAL, open_stream, node, config)


def refusals(node, config):
    value = ctypes.c_int()
    refused(errno.EINVAL, ioctl, node, GETPARAM, "iQ", 57, ctypes.addressof(value))
    for wrong in {"layout": 12}, {"exponent": 32}, {"poll_ns": 99_999}, {"flags": 8}:
        refused(errno.EINVAL, open_stream, node, config, **wrong)

    stream = open_stream(node, config, NONBLOCK | DISABLED, exponent=31)
    refused(errno.EBUSY, open_stream, node, config)
    refused(errno.EIO, os.read, stream, RECORD)
    fcntl.ioctl(stream, ENABLE)
    assert select.select([stream], [], [], 60)[0]
    refused(errno.ENOSPC, os.read, stream, RECORD - 1)
    os.close(stream)


def privilege(node, config):
    for paranoid in "01":
        write("/proc/sys/dev/i915/perf_stream_paranoid", paranoid)
        os.seteuid(65534)
        if paranoid == "0":
            os.close(open_stream(node, config))
            refused(errno.EACCES, open_stream, node, config, exponent=4)
        else:
            refused(errno.EACCES, open_stream, node, config)
            refused(errno.EACCES, add_config, node, 3, flex=ACTIVE_AND_STALL)
            refused(errno.EACCES, ioctl, node, REMOVE_CONFIG, "Q", config)
        os.seteuid(0)


def wraps_and_losses(node, config):
    stream = open_stream(node, config)
    reports = records(stream)
    before = now = counters(next(reports)[1])
    assert before[0] > 2**31 and before[1] > 2**31 and before[2] > 2**39
    while now[0] > 2**31 or now[0] < 2**18:
        now = counters(next(reports)[1])
    assert now[1] < 2**31 and now[2] < 2**39

    for what, expected in ("reports", REPORT_LOST), ("buffer", BUFFER_LOST):
        control("lose", what + " 300")
        kinds, gap = set(), 0
        while gap < 0.3 * 12e6:
            kind, report = next(reports)
            kinds.add(kind)
            if kind == SAMPLE:
                before, now = now, counters(report)
                gap = now[0] - before[0]
        assert kinds == {SAMPLE, expected}
    os.close(stream)


def unbinding(node, config):
    stream = open_stream(node, config)
    write("/sys/bus/pci/drivers/i915/unbind", ADDRESS)
    assert not os.path.exists("/sys/devices/i915") and not drm("*")
    refused(errno.ENODEV, open_stream, node, config)

    write("/sys/bus/pci/drivers/i915/bind", ADDRESS)
    assert os.path.exists("/sys/bus/event_source/devices/i915/events/rcs0-busy")
    assert not drm("card*/metrics/*")
    node = open_node()
    config = add_config(node, 2, flex=ACTIVE_AND_STALL)
    control("open_seconds", "1")
    start = time.monotonic()
    second = open_stream(node, config)
    assert time.monotonic() - start >= 1
    assert abs(a7_percent(second) - 55) < 0.05
    if select.select([stream], [], [], 0)[0]:
        os.read(stream, 2**24)
    a7_percent(second)
    refused(errno.EAGAIN, os.read, stream, RECORD)


def main():
    node = open_node()
    configurations(node)
    config = add_config(node, 2, flex=ACTIVE_AND_STALL)
    for test in refusals, privilege, wraps_and_losses, unbinding:
        test(node, config)


main()
