#!/usr/bin/env python3
"""Works out what each metric must be on a simulated machine, from its programmed rates.

    tests/rig/machines/expect.py NAME >tests/rig/machines/NAME/expected.tsv

The formulas are written from the vendors' definitions and share nothing with the product's. A cell
is "unsupported" where the hardware has no such event, and "-" where it does not count that finely.
"""
import sys
from collections import Counter
from pathlib import Path

WATT = 2 ** 32
LINE = 64
UNCORE = "read", "write", "bytes", "package", "dram"  # not per core, even with one to a socket


def read_rates(machine):
    """{(pmu, config): (base, step)}"""
    def count(text):
        unit = {"k": 10 ** 3, "M": 10 ** 6, "W": WATT}.get(text[-1])
        return int(text[:-1]) * unit if unit else int(text)

    rates = {}
    for line in (Path(__file__).parent / machine / "rates").read_text().splitlines():
        if fields := line.partition("#")[0].split():
            for config in fields[1].split(","):
                rates[fields[0], int(config, 16)] = count(fields[2]), count(fields[3])
    return rates


class Machine:
    """Quantities that add up: for each CPU, each core or each socket."""

    def __init__(self, name, cores, per_socket):
        self.rates = read_rates(name)
        self.cores = cores
        self.sockets = [sum(cores[i:i + per_socket], []) for i in range(0, len(cores), per_socket)]
        self.parts = []  # (CPUs, quantities)

    def rate(self, pmu, config, index):
        base, step = self.rates[pmu, config]
        return base + step * index

    def add(self, cpus, **quantities):
        self.parts.append((set(cpus), quantities))

    def intel_core(self, pmu, cpu):
        codes = dict(cycles=0x3c, reference=0x300, instructions=0xc0, branches=0xc4,
                     mispredicted=0xc5, llc_references=0x4f2e, llc_misses=0x412e)
        self.add([cpu], **{name: self.rate(pmu, code, cpu) for name, code in codes.items()})

    def fp_arith(self, pmu, cpu, widths):
        """widths: 3 up to 256 bits, 4 with AVX-512. Even umask bits are DP, odd ones SP."""
        n = [self.rate(pmu, 0xc7 | 0x100 << bit, cpu) for bit in range(2 * widths)]
        dp = sum(count * flops for count, flops in zip(n[0::2], (1, 2, 4, 8)))
        sp = sum(count * flops for count, flops in zip(n[1::2], (1, 4, 8, 16)))
        self.add([cpu], dp=dp, sp=sp, flops=dp + sp, vector_flops=dp + sp - n[0] - n[1])

    def topdown(self, cpus, slots, retiring, frontend, bad=None, backend=None):
        rest = slots - retiring - frontend
        self.add(cpus, slots=slots, retiring=retiring, frontend=frontend,
                 bad_speculation=rest - backend if bad is None else bad,
                 backend=rest - bad if backend is None else backend)

    def topdown_by_uops(self, core):
        any_thread = 0x200000 if len(core) > 1 else 0
        cycles, recovery = (self.rate("cpu", code | any_thread, core[0]) for code in (0x3c, 0x10d))
        issued, retired, undelivered = (sum(self.rate("cpu", code, cpu) for cpu in core)
                                        for code in (0x10e, 0x2c2, 0x19c))
        self.topdown(core, 4 * cycles, retired, undelivered, bad=issued - retired + 4 * recovery)

    def topdown_by_slots(self, pmu, cpu, dropping, clears=None):
        slots, retiring, frontend, backend, dropped = (
            self.rate(pmu, code, cpu) for code in (0x400, 0x8000, 0x8200, 0x8300, dropping))
        backend += 5 * self.rate(pmu, clears, cpu) if clears else 0
        self.topdown([cpu], slots, retiring, frontend - dropped, backend=backend)

    def memory_slots(self, pmu, cpu):
        """Under names of their own, so that on a hybrid machine the shares are of the P-cores."""
        slots, backend, memory = (self.rate(pmu, code, cpu) for code in (0x400, 0x8300, 0x8700))
        self.add([cpu], split_slots=slots, memory_slots=memory, core_slots=backend - memory)

    def stalls(self, cpu, stores):
        codes = dict(stalls=0x40004a3, load_stalls=0x140014a3, store_stalls=stores, one_port=0x2a6,
                     two_ports=0x4a6)
        self.add([cpu], **{name: self.rate("cpu", code, cpu) for name, code in codes.items()})

    def uncore(self, boxes, read, write):
        """read and write are each a config, or a tuple of configs that add up."""
        for socket, cpus in enumerate(self.sockets):
            reads, writes = (LINE * sum(self.rate(box, code, socket) for box in boxes
                                        for code in (codes if type(codes) is tuple else [codes]))
                             for codes in (read, write))
            self.add(cpus, read=reads, write=writes, bytes=reads + writes)
        self.power()

    def power(self):
        for socket, cpus in enumerate(self.sockets):
            self.add(cpus, package=self.rate("power", 2, socket) / WATT)
            if ("power", 3) in self.rates:
                self.add(cpus, dram=self.rate("power", 3, socket) / WATT)


def cores_of(count, threads):
    return [list(range(core * threads, (core + 1) * threads)) for core in range(count)]


def boxes(name, count):
    return [f"{name}_{box}" for box in range(count)]


def skylake(name, cores, per_socket, widths, *memory):
    machine = Machine(name, cores, per_socket)
    for core in cores:
        machine.topdown_by_uops(core)
        for cpu in core:
            machine.intel_core("cpu", cpu)
            machine.fp_arith("cpu", cpu, widths)
            machine.stalls(cpu, 0x40a6)
    machine.uncore(*memory)
    return machine


def icelake(name, cores, per_socket, corrections, *memory):
    machine = Machine(name, cores, per_socket)
    for cpu in sum(cores, []):
        machine.intel_core("cpu", cpu)
        machine.fp_arith("cpu", cpu, 4)
        machine.topdown_by_slots("cpu", cpu, *corrections)
        if ("cpu", 0x8700) in machine.rates:
            machine.memory_slots("cpu", cpu)
        else:
            machine.stalls(cpu, 0x20040a6)
    machine.uncore(boxes("uncore_imc", 4), *memory)
    return machine


def alder_lake(name):
    """Sums of FLOPs cover the P-cores only. Top-down weighs each CPU by its slots."""
    machine = Machine(name, [[0, 1], [2, 3], [4], [5]], 4)
    for cpu in range(4):
        machine.intel_core("cpu_core", cpu)
        machine.fp_arith("cpu_core", cpu, 3)
        machine.topdown_by_slots("cpu_core", cpu, 0x10ad)
        machine.memory_slots("cpu_core", cpu)
    for cpu in (4, 5):
        machine.intel_core("cpu_atom", cpu)
        cycles, *shares = (machine.rate("cpu_atom", code, cpu)
                           for code in (0x3c, 0xc2, 0x71, 0x73, 0x74))
        machine.topdown([cpu], 5 * cycles, *shares)
    machine.uncore(boxes("uncore_imc_free_running", 2), 0x20ff, 0x30ff)
    return machine


def sierra_forest(name):
    machine = Machine(name, cores_of(4, 1), 2)
    for cpu in range(4):
        machine.intel_core("cpu", cpu)
        dp, sp, cycles, *shares = (machine.rate("cpu", code, cpu)
                                   for code in (0x1c8, 0x2c8, 0x3c, 0x72, 0x71, 0x73, 0x74))
        machine.add([cpu], dp=dp, sp=sp, flops=dp + sp)
        machine.topdown([cpu], 6 * cycles, *shares)
    machine.uncore(boxes("uncore_imc", 2), (0xcf05, 0xcf06), (0xf005, 0xf006))
    return machine


def zen(name, n_cpus):
    """Two sockets, without top-down and memory traffic."""
    machine = Machine(name, cores_of(n_cpus, 1), n_cpus // 2)
    codes = dict(cycles=0x76, instructions=0xc0, branches=0xc2, mispredicted=0xc3)
    for cpu in range(n_cpus):
        machine.add([cpu], reference=machine.rate("msr", 2, cpu),
                    flops=sum(machine.rate("cpu", 0x03 | 0x100 << bit, cpu) for bit in range(4)),
                    **{name: machine.rate("cpu", code, cpu) for name, code in codes.items()})
    for cache, cpus in enumerate(cores_of(n_cpus // 2, 2)):
        machine.add(cpus, llc_references=machine.rate("amd_l3", 0xff04, cache),
                    llc_misses=machine.rate("amd_l3", 0x104, cache))
    machine.power()
    return machine


def zen3(name):
    machine = zen(name, 8)
    events = [0x07 + 0x40 * channel for channel in range(8)]
    configs = [event >> 8 << 32 | 0x3800 | event & 0xff for event in events]
    for socket, cpus in enumerate(machine.sockets):
        machine.add(cpus, bytes=LINE * sum(machine.rate("amd_df", c, socket) for c in configs))
    return machine


def zen4(name):
    machine = zen(name, 4)
    for cpu in range(4):
        cycles, dispatched, retired, frontend, backend, incomplete, loads = (
            machine.rate("cpu", code, cpu)
            for code in (0x76, 0x7aa, 0xc1, 0x1000001a0, 0x100001ea0, 0x2d6, 0xa2d6))
        machine.topdown([cpu], 6 * cycles, retired, frontend, dispatched - retired, backend)
        machine.add([cpu], incomplete=incomplete, incomplete_loads=loads)
    for socket, cpus in enumerate(machine.sockets):
        controllers = boxes("amd_umc", 4)[2 * socket:][:2]
        reads, writes = (LINE * sum(machine.rate(box, code, socket) for box in controllers)
                         for code in (0x10a, 0x20a))
        machine.add(cpus, read=reads, write=writes, bytes=reads + writes)
    return machine


CLIENT_MEMORY = ["uncore_imc"], 1, 2
MACHINES = {
    "skylake-client": (skylake, cores_of(2, 2), 2, 3, *CLIENT_MEMORY),
    "skylake-client-nosmt": (skylake, cores_of(2, 1), 2, 3, *CLIENT_MEMORY),
    "skylake-server": (skylake, cores_of(4, 2), 2, 4, boxes("uncore_imc", 6), 0x304, 0xc04),
    "icelake-server": (icelake, cores_of(4, 1), 2, (0x100d, 0x104010d), 0xf04, 0x3004),
    "sapphire-rapids": (icelake, cores_of(2, 2), 1, (0x10ad,), 0xcf05, 0xf005),
    "alder-lake": (alder_lake,),
    "sierra-forest": (sierra_forest,),
    "zen3": (zen3,),
    "zen4-server": (zen4,),
}

# Each is a sum, or a ratio of two sums.
METRICS = {
    "cpu.ipc": "instructions/cycles",
    "cpu.instructions": "instructions",
    "cpu.cycles": "cycles",
    "cpu.frequency": "cycles/reference",  # times the TSC's rate
    "cpu.flops": "flops",
    "cpu.flops_dp": "dp",
    "cpu.flops_sp": "sp",
    "cpu.vector_share": "vector_flops/flops",
    "cpu.branch_miss_ratio": "mispredicted/branches",
    "cpu.llc_miss_ratio": "llc_misses/llc_references",
    "topdown.retiring": "retiring/slots",
    "topdown.frontend": "frontend/slots",
    "topdown.backend": "backend/slots",
    "topdown.memory_bound": "memory_slots/split_slots",  # or by BY_STALLS
    "topdown.core_bound": "core_slots/split_slots",
    "topdown.bad_speculation": "bad_speculation/slots",
    "memory.read": "read",
    "memory.write": "write",
    "memory.bandwidth": "bytes",
    "cpu.flops_per_byte": "flops/bytes",
    "power.package": "package",
    "power.dram": "dram",
}


# Where no event counts the slots that wait for memory, their part of the backend's is estimated.
BY_STALLS = (
    (("stalls", "load_stalls", "store_stalls", "one_port", "two_ports", "retiring"),
     lambda n: (n["load_stalls"] + n["store_stalls"]) / (
         n["stalls"] + n["store_stalls"] + n["one_port"]
         + n["retiring"] / n["slots"] * n["two_ports"])),
    (("incomplete", "incomplete_loads"), lambda n: n["incomplete_loads"] / n["incomplete"]),
)


def add_up(machine, names, scope, cpus):
    """The sums of the quantities, or the cell to show in their place."""
    sums, too_coarse = Counter(), False
    for part, quantities in machine.parts:
        for name in set(names) & set(quantities) if part & cpus else ():
            sums[name] += quantities[name]
            too_coarse |= not part <= cpus or (name in UNCORE and scope.startswith("core"))
    return "-" if too_coarse else "unsupported" if len(sums) < len(names) else sums


def cell(machine, metric, scope, cpus):
    for names, memory_part in BY_STALLS if metric.endswith("_bound") else ():
        if any(names[0] in quantities for _, quantities in machine.parts):
            if isinstance(sums := add_up(machine, names + ("backend", "slots"), scope, cpus), str):
                return sums
            part = memory_part(sums) if metric == "topdown.memory_bound" else 1 - memory_part(sums)
            return f"{part * sums['backend'] / sums['slots']:.5g}"
    names = METRICS[metric].split("/")
    if isinstance(sums := add_up(machine, names, scope, cpus), str):
        return sums
    value = sums[names[0]] / (sums[names[1]] if len(names) > 1 else 1)
    return f"{value * machine.rate('msr', 0, 0) if metric == 'cpu.frequency' else value:.5g}"


def main(name):
    build, *arguments = MACHINES[name]
    machine = build(name, *arguments)
    cpus = sum(machine.cores, [])
    scopes = {"node": cpus}
    scopes.update((f"socket{i}", socket) for i, socket in enumerate(machine.sockets))
    scopes.update((f"core{i}", core) for i, core in enumerate(machine.cores))
    scopes.update((f"cpu{cpu}", [cpu]) for cpu in cpus)
    print("metric", *scopes, sep="\t")
    for metric in METRICS:
        cells = (cell(machine, metric, scope, set(held)) for scope, held in scopes.items())
        print(metric, *cells, sep="\t")


if __name__ == "__main__":
    main(sys.argv[1])
