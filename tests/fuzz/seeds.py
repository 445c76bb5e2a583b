# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes a few small, valid inputs for each target, the same each time: seeds.py DIRECTORY"""
import io
import os
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path
from struct import pack

TESTS = Path(__file__).resolve().parent.parent
sys.dont_write_bytecode = True
sys.path.append(str(TESTS / "tools"))

from old_samples import MACHINES, Layout  # noqa: E402
from segments import ALLOCATED, SAMPLED, TRACED  # noqa: E402

Seeds = Iterator[bytes]
PROGRAM = b"""
extern int outside(void *);
static inline int inner(int n) { return outside(__builtin_alloca(n)) * n; }
static __attribute__((noinline)) int aligned(int n)
{ _Alignas(64) char a[64]; return inner(n) + outside(a); }
int entry(int n) { return n ? aligned(n) + inner(n) : 0; }
"""
binaries: list[bytes] = []


def store() -> Seeds:
    for segment in (SAMPLED, TRACED, ALLOCATED):
        yield from (segment.live(), segment.sealed())
    yield min((TESTS / "fixtures/format-1/samples/current").iterdir()).read_bytes()


def report() -> Seeds:
    uses = (SAMPLED, range(1, 14)), (TRACED, (0, 2, 13)), (ALLOCATED, range(13, 23))
    for segment, views in uses:
        for view in views:
            yield segment.sealed() + bytes([view])


def oprofile() -> Seeds:
    places = ("{root}/bin/a/{dep}/{root}/lib/b", "{kern}/vmlinux/{dep}/{kern}/no-vmlinux",
              "{root}/a/{dep}/{anon:heap}/7.0x1000.0x2000", "{root}/a/{dep}/{root}/a/{cg}/{kern}/m",
              "{root}/a/{dep}/{root}/a/{cg}/{anon:anon}/7.0x10.0x20")
    for machine, place, version in zip(MACHINES, places, (0x13, 0x12, 0x11, 0x11, 0x13)):
        layout = Layout(machine, version)
        file = layout.file({"version": version, "cpu_type": 4}, [(16, 3), (5 << 32 | 32, 1)])
        yield f"{place}/CYCLES.1000.0.7.all.1\0{layout.abi()}\0 12\n\0".encode() + file


def archive() -> Seeds:
    entries = [("a/b", tarfile.REGTYPE, ""), ("./d", tarfile.DIRTYPE, ""),
               ("l", tarfile.SYMTYPE, "../canary"), ("d/u", tarfile.SYMTYPE, "/.."),
               ("h", tarfile.LNKTYPE, "a/b"), ("l", tarfile.REGTYPE, ""),
               ("p" * 101, tarfile.FIFOTYPE, "")]
    lasts = ("a/c", "d/u/canary", "../canary")
    for form, last in zip((tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.GNU_FORMAT), lasts):
        out = io.BytesIO()
        with tarfile.open(fileobj=out, mode="w", format=form) as tar:
            for name, kind, link in entries + [(last, tarfile.REGTYPE, "")]:
                entry = tarfile.TarInfo(name)
                entry.type, entry.linkname, entry.size = kind, link, int(name == "a/b")
                tar.addfile(entry, io.BytesIO(b"x"))
            yield out.getvalue()


def jit() -> Seeds:
    def records(*items: tuple[int, bytes], trailer: bytes = b"") -> bytes:
        return b"".join(pack("<IIQ", kind, 16 + len(body + trailer), time) + body + trailer
                        for time, (kind, body) in enumerate(items, 1))

    yield b"\xef\xbb\xbf1000 20 f\r\n# note\n0x1010 0x8  LazyCompile:*g a.js:3\n2000 0 h\n30"
    for padding in (0, 0xdeadbeef):
        yield pack("<6I2Q", 0x4a695444, 1, 40, 62, padding, 7, 0, 0) + records(
            (2, pack("<QQQII", 64, 2, 64, 3, 0) + b"a.js\0" + pack("<QII", 66, 4, 0) + b"\xff\0"),
            (0, pack("<8x4Q", 64, 64, 4, 1) + b"JS:*f a.js:3:1\0code"),
            (1, pack("<8x5Q", 96, 64, 96, 4, 1)), (0, pack("<8x4Q", 98, 98, 4, 2) + b"g\0code"))
    for tag, trailer in ((bytes(8), b""), (b"opscope1", pack("<Q", 5))):
        yield pack("<6IQ", 0x4f74496a, 1, 40, 0, 0, 0, 1) + tag + records(
            (0, pack("<3Q", 64, 64, 4) + b"f\0code"), (3, pack("<3QI", 64, 1, 64, 3) + b"a.c\0"),
            (1, pack("<Q", 64)), (0, pack("<3Q", 66, 0, 9) + b"g\0"), trailer=trailer)


def ring() -> Seeds:
    def record(kind: int, body: bytes, sample_type: int = 0) -> bytes:
        return pack("<QIHH", sample_type, kind, 2, 0) + body + pack("<Q", 99)

    yield record(9, pack("<11q", 64, 7, 1, 2, 100, 5, -128, 9, -512, 64, 65) + pack("<Q", 2)
                 + bytes(8 * 17) + pack("<Q16xQ", 16, 8) + bytes(200), 0x203160)
    yield record(10, pack("<II3QII3Q", 7, 7, 64, 64, 0, 8, 1, 5, 1, 0) + b"/bin/ab\0")
    yield record(17, pack("<QIHH", 64, 8, 1, 1) + b"bpf_abc\0")
    yield from (record(kind, pack("<II", 7, 8) + b"command\0") for kind in (2, 3, 7, 15, 19))
    yield b"1000-2000 r-xp 00001000 08:01 77   /a\\012b (deleted)\n3000-4000 rw-p 0 00:00 0\n"


def cfi() -> Seeds:
    def record(body: bytes) -> bytes:
        return pack("<I", len(body)) + body

    program = bytes.fromhex("41 0e10 8602 43 0d06 0a 0201 0c0708 0b 41 1003027600 0f03767806"
                            "41 16050730311a332422 090c03 c6 030100 2e08 0710")
    start = b"\x01\x78\x10"
    for flags, letters, data in ((0, b"zR", b"\x01\x1b"), (2, b"zPLRS", b"\x04\x01\0\xff\x03")):
        cie = record(b"\0\0\0\0\x01" + letters + b"\0" + start + data + b"\x0c\x07\x08\x90\x01")
        yield bytes([flags]) + cie + record(pack("<IIIB", len(cie) + 4, 64, 32, 0) + program)
    yield (b"\x01" + record(b"\xff\xff\xff\xff\x04\0\x08\0" + start + b"\x0c\x07\x08\x90\x01")
           + record(pack("<IQQ", 0, 64, 32) + program))


def go_table() -> bytes:
    """As assembly: two functions, at the start of the text."""
    names, depths = b"main.f\0runtime.goexit\0\0\0", b"\0\x02\x04\x20\x10\x1f\x01\0"
    table = pack("<IHBB8Q", 0xfffffff1, 0, 1, 8, 2, 0, 0, 72, 0, 0, 96, 104) + names + depths
    table += pack("<5I", 0, 20, 32, 64, 64)
    table += b"".join(pack("<5I24x", 0, at, 0, 0, 1) for at in (0, 7))
    return b'asm(".pushsection .gopclntab,\\"a\\"; .byte %s; .popsection");' % b",".join(
        b"%d" % byte for byte in table)


def compile_all(scratch: Path) -> None:
    without_tables = "-fno-asynchronous-unwind-tables"
    for source, flags in ((PROGRAM, "-g -gdwarf-5"), (PROGRAM, f"-g -gdwarf-4 {without_tables}"),
                          (PROGRAM, f"-g -gz {without_tables}"),
                          (PROGRAM, "-s -Wl,--no-eh-frame-hdr"),
                          (PROGRAM + go_table(), f"-s {without_tables}")):
        subprocess.run([os.environ.get("CC", "cc"), "-O2", "-shared", "-fPIC", "-nostdlib",
                        f"-fdebug-prefix-map={Path.cwd()}=/src", "-gno-record-gcc-switches",
                        "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,--build-id",
                        *flags.split(), "-xc", "-", "-o", scratch], input=source, check=True)
        binaries.append(scratch.read_bytes())
    scratch.unlink()


def unwind() -> Seeds:
    """The registers point into the stack, whose words are by turns code and stack addresses."""
    stack = [0x4010 + 8 * i if i % 3 == 2 else 0x240 + 3 * i for i in range(64)]
    for binary in binaries:
        for pc in (0x254, 0x2a0):
            registers = [pc if i == 8 else 0x4010 if i == 6 else 0x4000 for i in range(33)]
            yield binary + pack("<97H8B", *registers, *stack, 0, 8, 12, 0x32, 1, 8, 8, 0x48)


def image() -> Seeds:
    yield from binaries
    yield next((TESTS / "fixtures/format-1/images").glob("*.syms")).read_bytes()


def control() -> Seeds:
    def ask(step: int, text: bytes) -> bytes:
        return pack("<BH", step, len(text)) + text

    yield b"\1" + ask(0x81, b"save a b") + ask(0x82, b"status") + ask(0xc3, b"save ../x") + b"\x41"
    yield bytes(range(40)) + ask(0x80, b"dump") + ask(0xa7, b"save " + b"x" * 1019)


TEXTS = {
    "trace": [b"e 0x10 0x20 1.5\ne 'a b' main 1.75\nx 0x10 0x20 2\nx 0x30 0 3.000000001\n"
              b"E f 0 1\nnonsense\n", "e f 0 1\r\nx f 0 2\r\n".encode("utf-16")],
    "spec": [b"since:10m\nuntil:2026-03-14T03:15:00.5+01:00\nimage:*libc*,a\\,b\ncpu:0-3,7",
             b"1h30m\n{\nsession:a\nevent:TIMER\ncount:0x10\n}\n{\narchive:~/a\ntgid:all\n}",
             b"1.5 GiB\nlabel:k=v\nhost:a*\ncomm:x\ncgroup:/a/\nstate:blocked\nunit-mask:1\nk=v",
             b"yesterday 03:15\nsince:@1700000000\nuntil:2 hours ago\nlib-image-exclude:/a/[bc]",
             b"0,2-5\nsession-dir:/a\nimage-exclude:b\nsession-exclude:c\ntid:1\nlib-image:c"],
    "daemonrc": [b"CHOSEN_EVENTS_0=TIMER:100\nNR_CHOSEN=1\nexport CALLGRAPH='8' # deep\n"
                 b"SEPARATE_LIB=1\nSEPARATE_CPU=0\nVMLINUX=none\nIMAGE_FILTER=/a,b\\,c\n",
                 b"SESSION_DIR=$'/a\\x0ab'\nEPOCH=1m\nKEEP=7d\nMAX_SIZE=1G\nGROUP=\"g\"\nWALL=yes\n"
                 b"FREQUENCY=99\nCGROUP=/c\nSTACK_SIZE=8K\nKEEP_IMAGES=names\nBUF_SIZE=1\nKEP=1\n"],
    "events": [b"a:1000:0:1:0,m\na = nothing | cpu-clock : words # note\n"
               b"m = a / page-faults * 100 %\n",
               b"TIMER:u,r1a2b:ppk,default\n", b"cpu/event=0x3c,umask=1/u\n",
               b"L1-dcache-loads\n"],
    "names": [b"_ZNSt6vectorINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEESaIS5_EE5clearEv",
              b"_ZN4core3fmt5write17h0123456789abcdefE", b"_RNvC1a4main",
              b"\"a=b\" = \"\\1#\" # note\n'[c]'='d'\n^e$\t=\tf\n",
              b"int (anonymous namespace)::a<b>::operator<<(\"&\xc3\xa9\xff\n\xc2\x9b)"],
}


def main(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    compile_all(directory / "binary")
    made = (store, report, oprofile, archive, jit, ring, cfi, unwind, image, control)
    for target, seeds in {**TEXTS, **{make.__name__: list(make()) for make in made}}.items():
        (directory / target).mkdir(exist_ok=True)
        for number, seed in enumerate(seeds):
            (directory / target / f"{number:02}").write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
