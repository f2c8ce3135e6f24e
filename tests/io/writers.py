"""Small files in formats that no library at hand can write."""

import io
import json
import struct
import zipfile

import numpy as np
import tifffile


def save_micromanager(path, planes, summary, elapsed=None):
    """Planes are a dictionary from (C, Z, T, P) to a 16-bit image, and `elapsed` gives ms for these."""
    text = json.dumps({"MicroManagerVersion": "2.0", "Prefix": "run"} | summary).encode()
    index_at = 40 + len(text)
    offset = index_at + 8 + 20 * len(planes)
    head = b"II*\0" + struct.pack(
        "<9I", offset, 54773648, index_at, 483765892, 0, 99384722, 0, 2355492, len(text)
    )
    index, pages = struct.pack("<2I", 3453623, len(planes)), b""
    for number, (place, plane) in enumerate(planes.items(), 1):
        start = offset + 2 + 9 * 12 + 4
        tags = {
            256: plane.shape[1],
            257: plane.shape[0],
            258: 16,
            259: 1,
            262: 1,
            273: start,
            278: plane.shape[0],
            279: plane.nbytes,
        }
        index += struct.pack("<5I", *place, offset)
        note = json.dumps({"ElapsedTime-ms": elapsed(*place)} if elapsed else {"Camera": ""}).encode() + b"\0"
        offset = start + plane.nbytes + len(note)
        pages += struct.pack("<H", 9) + b"".join(
            struct.pack("<HHII", code, 4, 1, value) for code, value in tags.items()
        )
        pages += (
            struct.pack(
                "<HHIII", 51123, 2, len(note), offset - len(note), offset if number < len(planes) else 0
            )
            + plane.tobytes()
            + note
        )
    path.write_bytes(head + text + index + pages)


def save_ndtiff(folder, planes, summary):
    """Planes are pairs of a dictionary of axes and a 16-bit image, taken 0.1 s apart."""
    path, text = folder / "run_NDTiffStack.tif", json.dumps(summary).encode()
    head = struct.pack("<5I", 483729, 3, 0, 2355492, len(text)) + text
    save_micromanager(
        path,
        {(0, 0, n, 0): plane for n, (_, plane) in enumerate(planes)},
        {"": " " * len(head)},
        lambda c, z, t, p: 100 * t,
    )
    with tifffile.TiffFile(path) as file:
        starts = [
            (page.dataoffsets[0], page.tags[51123].valueoffset, page.tags[51123].count) for page in file.pages
        ]
    data = path.read_bytes()
    path.write_bytes(data[:8] + head + data[8 + len(head) :])
    index = b""
    for (axes, plane), (start, note, length) in zip(planes, starts, strict=True):
        for field in (json.dumps(axes).encode(), path.name.encode()):
            index += struct.pack("<I", len(field)) + field
        index += struct.pack("<8I", start, *plane.shape[::-1], 1, 0, note, length, 0)
    (folder / "NDTiff.index").write_bytes(index)
    return path


def save_lsm(path, values, stamps=(), **fields):
    """Values have the axes T, Z, C, Y, X."""
    header = np.zeros((), tifffile.TIFF.CZ_LSMINFO)
    lengths = zip(("Time", "Z", "Channels", "Y", "X"), values.shape, strict=True)
    fields = {"MagicNumber": 0x0400494C, "StructureSize": header.nbytes, "ScanType": 6} | fields
    for key, value in (fields | {f"Dimension{axis}": length for axis, length in lengths}).items():
        header[key] = value
    block = struct.pack(f"<2i{len(stamps)}d", 8 + 8 * len(stamps), len(stamps), *stamps)
    for _ in range(2):  # The second time, the header knows where its stamps lie.
        tags = [(34412, "B", header.nbytes + len(block), header.tobytes() + block, True)]
        with tifffile.TiffWriter(path) as file:
            for planes in values.reshape(-1, *values.shape[2:]):
                options = {"photometric": "minisblack", "planarconfig": "separate", "metadata": None}
                file.write(planes, extratags=tags, **options)
                file.write(np.ones((3, 8, 8), "u1"), subfiletype=1, **options)
        header["OffsetTimeStamps"] = path.read_bytes().index(tags[0][3]) + header.nbytes


def save_czi(path, subblocks, xml="", stamps=()):
    """Subblocks are pairs of starts, such as {"T": 2, "X": 64}, and 16-bit pixels: (lines along T,) Y, X."""

    def segment(name, content):
        return struct.pack("<16sqq", name, len(content), len(content)) + content

    data, entries = bytes(32 + 80), b""
    for starts, pixels in subblocks:
        sizes, zoom = dict(zip("XYT", pixels.shape[::-1], strict=False)), starts.get("zoom", 1)
        keys = [key for key in sizes | starts if key != "zoom"]
        entry = struct.pack("<2siqii6xi", b"DV", 1, len(data), 0, 0, len(keys))
        for key in keys:
            size = sizes.get(key, 1)
            entry += struct.pack(
                "<4siifi", key.encode(), starts.get(key, 0), size * (zoom if key in "YX" else 1), 0, size
            )
        data += segment(
            b"ZISRAWSUBBLOCK",
            (struct.pack("<iiq", 0, 0, pixels.nbytes) + entry).ljust(256, b"\0") + pixels.tobytes(),
        )
        entries += entry
    text = f"<ImageDocument><Metadata>{xml}</Metadata></ImageDocument>".encode()
    times = struct.pack(f"<2i{len(stamps)}d", 8 + 8 * len(stamps), len(stamps), *stamps)
    attachment = struct.pack("<2s10xq20x8s80s", b"A1", len(data), b"CZTIMS", b"TimeStamps")
    data += segment(b"ZISRAWATTACH", struct.pack("<i12x128s112x", len(times), attachment) + times)
    places = []
    for name, content in {
        b"ZISRAWDIRECTORY": struct.pack("<i124x", len(subblocks)) + entries,
        b"ZISRAWMETADATA": struct.pack("<i252x", len(text)) + text,
        b"ZISRAWATTDIR": struct.pack("<i252x", 1) + attachment,
    }.items():
        places.append(len(data))
        data += segment(name, content)
    path.write_bytes(segment(b"ZISRAWFILE", struct.pack("<i48xqq4xq", 1, *places)) + data[32 + 80 :])


def save_lif(path, images):
    """Images are 16-bit values, a (DimID, step, unit) or "C" for each axis, and seconds for each plane."""
    elements, blocks = "", b""
    for number, (values, dims, stamps) in enumerate(images):
        channels, described = [0], ""
        for dim, length, stride in zip(dims, values.shape, values.strides, strict=True):
            if dim == "C":
                channels = range(0, length * stride, stride)
            else:
                described += (
                    f'<DimensionDescription DimID="{dim[0]}" NumberOfElements="{length}" Origin="0" '
                    f'Length="{dim[1] * (length - 1)}" Unit="{dim[2]}" BytesInc="{stride}" BitInc="0"/>'
                )
        listed = "".join(
            f'<ChannelDescription DataType="0" Resolution="12" BytesInc="{at}"/>' for at in channels
        )
        ticks = " ".join(f"{132 * 10**15 + round(stamp * 1e7):x}" for stamp in stamps)
        elements += (
            f'<Element Name="s{number}"><Data><Image><ImageDescription><Channels>{listed}</Channels>'
            f"<Dimensions>{described}</Dimensions></ImageDescription><TimeStampList>{ticks}</TimeStampList>"
            f'</Image></Data><Memory Size="{values.nbytes}" MemoryBlockID="M{number}"/></Element>'
        )
        blocks += struct.pack("<IIBQBI", 0x70, 18, 0x2A, values.nbytes, 0x2A, 2)
        blocks += f"M{number}".encode("utf-16-le") + values.tobytes()
    xml = f'<LMSDataContainerHeader Version="2"><Element Name="p"><Children>{elements}</Children></Element>'
    text = f"{xml}</LMSDataContainerHeader>".encode("utf-16-le")
    path.write_bytes(struct.pack("<IIBI", 0x70, len(text) + 5, 0x2A, len(text) // 2) + text + blocks)


def save_nd2(path, frames, loops, pixel_size=None, stamps=()):
    """Version 2, whose headers are XML. Frames have the axes frame, Y, X, C. Loops are (type, settings)."""

    def xml(name, value):
        if isinstance(value, dict):
            return (
                f'<{name} runtype="CLxListVariant">{"".join(xml(*item) for item in value.items())}</{name}>'
            )
        kind = {bool: "bool", int: "lx_int32", float: "double", str: "CLxStringW"}[type(value)]
        return f'<{name} runtype="{kind}" value="{json.dumps(value).strip(chr(34))}"/>'

    def chunk(name, content, padded=0):
        name = name.ljust(padded, b"\0")
        return struct.pack("<IIQ", 0x0ABECEDA, len(name), len(content)) + name + content

    count, height, width, channels = frames.shape
    experiment = {}
    for kind, settings in reversed(loops):
        experiment = {"eType": kind, "uLoopPars": settings, "ppNextLevelEx": {"no_name": experiment}}
    planes = {
        f"a{c}": {"sDescription": f"dye {c}", "pFluorescentProbe": {"m_sName": "a"}} for c in range(channels)
    }
    headers = {
        b"ImageAttributes!": {
            "uiWidth": width,
            "uiHeight": height,
            "uiComp": channels,
            "uiSequenceCount": count,
        }
        | {"uiWidthBytes": 2 * width * channels, "uiBpcInMemory": 16, "uiBpcSignificant": 16},
        b"ImageMetadata!": experiment,
        b"ImageMetadataSeq|0!": {"bCalibrated": bool(pixel_size), "dCalibration": pixel_size or 0.0}
        | {"sPicturePlanes": {"uiCount": channels, "sPlaneNew": planes}},
    }
    chunks = {
        name: f'<?xml version="1.0"?><variant version="1.0">{xml("no_name", tree)}</variant>'.encode()
        for name, tree in headers.items()
    }
    if len(stamps):
        chunks[b"CustomData|AcqTimesCache!"] = np.multiply(stamps, 1000.0).tobytes()
    chunks |= {b"ImageDataSeq|%d!" % n: bytes(8) + frame.tobytes() for n, frame in enumerate(frames)}
    data, index = chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver2.1".ljust(64, b"\0")), b""
    for name, content in chunks.items():
        index += name + struct.pack("<QQ", len(data), len(content))
        data += chunk(name, content, 4072)
    index += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(data))
    path.write_bytes(data + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", index))


def olympus_members(values, keys, stamps):
    """The main file, and the others by name. `keys` are the letters of the stack axes, T first."""

    def settings(sections):
        lines = (
            f"[{name}]\r\n" + "".join(f"{key}={value}\r\n" for key, value in part.items())
            for name, part in sections.items()
        )
        return b"\xff\xfe" + "".join(lines).encode("utf-16-le")

    main = {"ProfileSaveInfo": {"Name": '"a"', "Version": '"2.0.0.0"'}}
    main["Reference Image Parameter"] = {"WidthConvertValue": 0.25, "WidthUnit": '"um"'}
    for number, (key, length) in enumerate(zip(keys, values.shape, strict=False)):
        main[f"Axis {number} Parameters Common"] = {
            "AxisCode": f'"{key}"',
            "MaxSize": length,
            "PixUnit": '"nm"',
        }
        main[f"Axis {number} Parameters Common"] |= {
            "StartPosition": 0.0,
            "EndPosition": -500.0 * (length - 1),
        }
    members = {}
    for place in np.ndindex(values.shape[:-2]):
        name = "s_" + "".join(
            f"{key}{index + 1:03}" for key, index in zip(keys[::-1], place[::-1], strict=True)
        )
        tifffile.imwrite(picture := io.BytesIO(), values[place], metadata=None)
        members[f"{name}.tif"] = picture.getvalue()
        members[f"{name}.pty"] = settings(
            {"Axis 4 Parameters": {"AbsPositionValue": stamps[place[0]] * 1000.0}}
        )
    return settings(main), members


def save_oif(path, values, keys, stamps):
    main, members = olympus_members(values, keys, stamps)
    path.write_bytes(main)
    (folder := path.with_name(f"{path.name}.files")).mkdir()
    for name, content in members.items():
        (folder / name).write_bytes(content)


def save_oib(path, values, keys, stamps):
    """A compound file with sectors of 4096 bytes. Streams are padded to one each, to need no short ones."""
    main, members = olympus_members(values, keys, stamps)
    members = {"a.oif": main} | {f"Storage00001/{name}": content for name, content in members.items()}
    names = "".join(f"Stream{n:05}={name}\r\n" for n, name in enumerate(members))
    streams = {"OibInfo.txt": f"[OibSaveInfo]\r\nMainFileName=Stream00000\r\n{names}".encode()}
    streams |= {f"Stream{n:05}": content for n, content in enumerate(members.values())}
    free, end = 0xFFFFFFFF, 0xFFFFFFFE

    def entry(name, kind, right, child, start, size):
        name = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBB3I36xIQ", name, len(name), kind, 1, free, right, child, start, size)

    directory, body = entry("Root Entry", 5, free, 1, end, 0), b""
    for number, (name, content) in enumerate(streams.items(), 1):
        directory += entry(name, 2, number + 1 if number < len(streams) else free, free, number + 1, 4096)
        body += content + (b" \0" * 2048 if content[:1] == b"\xff" else b" " * 4096)[len(content) :]
    header = struct.pack(
        "<8s16x5H6x9I",
        bytes.fromhex("d0cf11e0a1b11ae1"),
        0x3E,
        4,
        0xFFFE,
        12,
        6,
        1,
        1,
        1,
        0,
        4096,
        end,
        0,
        end,
        0,
    )
    header += struct.pack("<109I", 0, *[free] * 108)
    table = struct.pack("<1024I", 0xFFFFFFFD, *[end] * (len(streams) + 1), *[free] * (1022 - len(streams)))
    path.write_bytes(header.ljust(4096, b"\0") + table + directory.ljust(4096, b"\0") + body)


def save_sdt(path, blocks, zipped=False):
    """Blocks of 16-bit counts with the axes Y, X, H."""
    from sdtfile import sdtfile

    def record(layout, **fields):
        values = np.zeros((), np.dtype(layout).newbyteorder("<"))
        for key, value in fields.items():
            values[key] = value
        return values.tobytes()

    info = b"*IDENTIFICATION\r\n  ID : \x04SPC Setup & Data File\x04\r\n*END\r\n"
    height, width, bins = blocks[0].shape
    measure = record(sdtfile.MEASURE_INFO, scan_x=width, scan_y=height, adc_re=bins)
    data = bytes(42) + info + measure
    header = record(
        sdtfile.FILE_HEADER,
        header_valid=0x5555,
        info_offs=42,
        info_length=len(info),
        meas_desc_block_offs=42 + len(info),
        no_of_meas_desc_blocks=1,
        meas_desc_block_length=len(measure),
        data_block_offs=len(data),
        no_of_data_blocks=len(blocks),
    )
    for block in blocks:
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr("data_block", block.tobytes())
        content, start = packed.getvalue() if zipped else block.tobytes(), len(data) + 22
        places = {"data_offs": start, "next_block_offs": start + len(content), "block_length": block.nbytes}
        data += record(sdtfile.BLOCK_HEADER_OLD, block_type=0x61 + 0x1000 * zipped, **places) + content
    path.write_bytes(header + data[42:])
