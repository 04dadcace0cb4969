"""A dyld shared cache, in the files that a phone of each generation holds."""
import pathlib
import struct
import uuid

from . import macho

NAME, BASE, PAGE = "dyld_shared_cache_arm64e", 0x180000000, 0x4000
IN_CACHE = 1 << 31
# By iOS version: the header's size, and the suffixes of the second text and of the linkedit.
GENERATIONS = {14: (0x140, None), 15: (0x1C8, (".1", ".2")),
               16: (0x200, (".01", ".02.dyldlinkedit"))}


def _header(size, identity, mappings, fields=()):
    """`mappings` are (address, size, file offset), and `fields` are (offset, format, values...)."""
    head = bytearray(0x200)
    for offset, layout, *values in [(0, "16sII", b"dyld_v1  arm64e", size, len(mappings)),
                                    (0x58, "16s", identity.bytes), *fields]:
        struct.pack_into("<" + layout, head, offset, *values)
    return head[:size] + b"".join(struct.pack("<QQQII", *row, 5, 5) for row in mappings)


def _linkedit(images, address, offset):
    """The tables of all images, with one pool of names, and each image's header by its address."""
    tables, strings, places = bytearray(), bytearray(b" \0"), []
    for code in images:
        symbols = macho.symbol_table(code.address, [
            (name if exported else name and "<redacted>", at, exported)
            for name, at, exported in code.functions], strings)
        starts = macho.starts_table([at for _, at, _ in code.functions])
        at = offset + len(tables)
        places.append(((at, len(symbols)), (at + len(symbols), len(starts))))
        tables += symbols + starts + bytes(-len(starts) % 8)
    segment, pool = (address, offset, len(tables) + len(strings)), offset + len(tables)
    return tables + strings, {
        code.address: macho.header(code, macho.LIBRARY, segment, symbols, (pool, len(strings)),
                                   starts, IN_CACHE)
        for code, (symbols, starts) in zip(images, places)}


def _local_symbols(images, wide):
    symbols, strings, rows = b"", bytearray(b"\0"), b""
    for code in images:
        own = macho.symbol_table(code.address, [row for row in code.functions if not row[2]],
                                 strings)
        rows += struct.pack("<QII" if wide else "<III", code.address - BASE, len(symbols) // 16,
                            len(own) // 16)
        symbols += own
    return struct.pack("<6I", 24 + len(rows), len(symbols) // 16, 24 + len(rows + symbols),
                       len(strings), 24, len(images)) + rows + symbols + strings


def _image_table(images, at):
    """The rows, which lie at `at`, and then the paths."""
    rows, paths = b"", b""
    for code in images:
        rows += struct.pack("<16sQII", code.uuid.bytes, code.address, code.size,
                            at + 32 * len(images) + len(paths))
        paths += code.path.encode() + b"\0"
    return rows + paths


def _save(path, pieces, size=0):
    """`pieces` is by file offset. What lies between them is a hole."""
    with open(path, "wb") as file:
        file.truncate(size)
        for offset, data in pieces.items():
            file.seek(offset)
            file.write(data)


def write(directory, images, generation=16, identity=uuid.UUID(int=0xCAC4E)):
    """`images` are macho.Code, at rising unslid addresses, with room for the tables below the first
    and a page free below the middle one. Returns the path of the main file."""
    size, suffixes = GENERATIONS[min(max(generation, 14), 16)]
    main = pathlib.Path(directory, NAME)
    main.parent.mkdir(parents=True, exist_ok=True)
    end = -(-(images[-1].address + images[-1].size) // PAGE) * PAGE
    tables, headers = _linkedit(images, end + PAGE, PAGE if suffixes else end + PAGE - BASE)
    local, top = _local_symbols(images, bool(suffixes)), end + PAGE + len(tables)
    fields = [(0x88, "QQ", 0x400, len(images)), (0xE0, "QQ", BASE, top - BASE)]

    def text(begin, stop):
        return {at - begin: data for at, data in headers.items() if begin <= at < stop}

    pieces = {0x400: _image_table(images, 0x400)}
    if not suffixes:
        head = _header(size, identity, [(BASE, end - BASE, 0), (end, top - end, end - BASE)],
                       fields + [(0x48, "QQ", top - BASE, len(local))])
        _save(main, {0: head, **pieces, **text(BASE, end), end + PAGE - BASE: tables + local})
        return main
    middle, rows = images[len(images) // 2].address - PAGE, b""
    for suffix, begin, stop, content in [(suffixes[0], middle, end, text(middle, end)),
                                         (suffixes[1], end, top, {PAGE: tables})]:
        own = uuid.uuid5(identity, suffix)
        _save(f"{main}{suffix}", {0: _header(size, own, [(begin, stop - begin, 0)]), **content},
              stop - begin)
        rows += struct.pack("<16sQ", own.bytes, begin - BASE)
        rows += struct.pack("32s", suffix.encode()) * (size > 0x1C8)
    own = uuid.uuid5(identity, ".symbols")
    _save(f"{main}.symbols", {0: _header(size, own, [], [(0x48, "QQ", PAGE, len(local))]),
                              PAGE: local})
    head = _header(size, identity, [(BASE, middle - BASE, 0)],
                   fields + [(0x188, "II16s", 0x300, 2, own.bytes)])
    _save(main, {0: head, 0x300: rows, **pieces, **text(BASE, middle)}, middle - BASE)
    return main
