"""Names the files that hold a text, or an address in the kernel's code: TEXT DIRECTORY..."""
import re
import struct
import sys
from pathlib import Path


def kernel_range() -> range:
    symbols = {line.split()[2]: int(line.split()[0], 16)
               for line in Path("/proc/kallsyms").read_text().splitlines()
               if line.endswith((" _stext", " _etext"))}
    return range(symbols["_stext"], symbols["_etext"])


def has_address(data: bytes, kernel: range) -> bool:
    top = struct.pack("<Q", kernel.start)[4:]
    stored = (struct.unpack("<Q", match.group(1))[0]
              for match in re.finditer(b"(?=(....%s))" % re.escape(top), data, re.DOTALL))
    printed = (int(match, 16) for match in re.findall(b"ffff[0-9a-f]{12}", data))
    return any(value in kernel for value in (*stored, *printed))


def main() -> None:
    kernel = kernel_range()
    for path in sorted(path for top in sys.argv[2:] for path in Path(top).rglob("*")):
        data = path.read_bytes() if path.is_file() else b""
        # A kept binary has constants of every kind, and was there before the kernel was placed.
        is_binary = data.startswith(b"\x7fELF") and path.suffix in ("", ".names", ".debug")
        if sys.argv[1].encode() in data or (not is_binary and has_address(data, kernel)):
            print(path)


main()
