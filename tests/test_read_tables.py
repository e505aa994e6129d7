"""However a table is saved or typed, it gives the same log as the clean one, or a clear message."""

import bz2
import gzip
import io
import json
import lzma
import sys
import tarfile
import unicodedata
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nextplace
from nextplace import NextplaceError
from nextplace.readers import as_id, read_place_ids

HEADER = "user,place,time,lat,lon,category"
CLEAN = f"""{HEADER}
007,p1,2024-01-31T14:00:00Z,40.7301,-73.9902,Café
Zoë,p2,2024-02-01T15:30:00Z,40.75,-73.98,Coffee Shop
007,p2,2024-07-02T16:00:05Z,40.75,-73.98,Coffee Shop
NA,p1,2024-07-03T17:00:00Z,40.7301,-73.9902,Café
"""
FRAME = pd.read_csv(io.StringIO(CLEAN), dtype={"user": str}, keep_default_na=False)
LINES = FRAME.to_json(orient="records", lines=True, force_ascii=False)
SEMICOLONS = CLEAN.replace(",", ";")


def read(content, **options):
    return nextplace.read(io.BytesIO(content.encode() if isinstance(content, str) else content), **options)


def assert_clean(checkins):
    pd.testing.assert_frame_equal(checkins.to_frame(), read(CLEAN).to_frame())


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tarred(name, content):
    packed, member = io.BytesIO(), tarfile.TarInfo(name)
    member.size = len(content)
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def many(rows):
    return "user,place,time,lat,lon\n" + "".join(f"u,p,{1_700_000_000 + n},1,2\n" for n in range(rows))


def test_the_clean_file():
    frame = read(CLEAN).to_frame()
    assert frame.user.tolist() == ["007", "Zoë", "007", "NA"]
    assert frame.time.iloc[2] == pd.Timestamp("2024-07-02T16:00:05Z")
    assert frame.utc_offset_minutes.tolist() == [-300, -300, -240, -240]
    assert frame.loc[0, ["lat", "lon", "category"]].tolist() == [40.7301, -73.9902, "Café"]


VARIANTS = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": SEMICOLONS.replace(".", ","),
    "separator line": "sep=;\n" + SEMICOLONS,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "latin-1": CLEAN.encode("latin-1"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "no-break space": CLEAN.replace(" ", "\xa0"),
    "title rows": 'Visits by place\nUser,"ann; all"\n\n' + CLEAN,
    "blank rows": CLEAN.replace("\nZ", "\n\n  \n,,,,,\n,,\nZ") + "\n\n",
    "padded cells": CLEAN.replace(",", " , "),
    "quotes": FRAME.to_csv(index=False, quoting=1),
    "spaces before quotes": FRAME.to_csv(index=False, quoting=1).replace('","', '", "'),
    "separator after each row": CLEAN.replace("\n", ",\n"),
    "separator after each row but the header": CLEAN.replace("\n", ",\n").replace("category,", "category"),
    "separator after the header": CLEAN.replace("category", "category,"),
    "files joined end to end": CLEAN.replace("\nNA", f"\n{HEADER}\nNA"),
    "other names": CLEAN.replace(HEADER, "User ID,POI_id,checkin_time,Latitude (deg),LNG,venueCategory"),
    "index column": FRAME.to_csv(),
    "typographic minus": CLEAN.replace("-73", "\N{MINUS SIGN}73"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstandard": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(**{"a/visits.csv": CLEAN, "README.txt": "Hello", "__MACOSX/a/._visits.csv": "\0"}),
    "tar": tarred("visits.csv", CLEAN.encode()),
    "parquet": FRAME.to_parquet(),
    "json lines": LINES,
    "json lines with commas": LINES.replace("}\n", "},\n").replace("},", "}", 1),
    "json lines with gaps": LINES.replace("\n", "\r\n \r\n").encode("utf-16"),
    "json lines with mixed types": LINES.replace("40.75", '"40.75"', 1),
    "json lines with nesting": LINES.replace('"place":"p1"', '"place":{"id":"p1"}').replace(
        '"place":"p2"', '"place":{"id":"p2"}'
    ),
    "json array": FRAME.to_json(orient="records", indent=2),
    "json array in an object": json.dumps({"count": 4, "visits": FRAME.to_dict("records")}),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_gives_the_same_log(name):
    assert_clean(read(VARIANTS[name]))


def test_a_workbook_with_a_title_and_other_sheets(tmp_path):
    clock = pd.to_datetime(FRAME.time).dt.tz_convert("America/New_York").dt.tz_localize(None)
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["Our visits"]}).to_excel(book, sheet_name="Notes")
        table = FRAME.assign(date=clock.dt.date, time=clock.dt.time)
        table.to_excel(book, sheet_name="Visits", startrow=2, startcol=1, index=False)
        book.sheets["Visits"]["A1"] = "Visits in 2024"
    assert_clean(nextplace.read(tmp_path / "a.xlsx"))


def test_tables_in_memory(tmp_path):
    import geopandas
    import polars

    typed = FRAME.assign(time=pd.to_datetime(FRAME.time), category=FRAME.category.astype("category"))
    points = geopandas.points_from_xy(FRAME.lon, FRAME.lat, crs=4326)
    shapes = geopandas.GeoDataFrame(typed.drop(columns=["lat", "lon"]), geometry=points)
    shapes.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.geojson").write_text(shapes.assign(time=FRAME.time).to_json())
    sources = [FRAME, typed.set_index("time"), FRAME.astype(object), typed.to_dict("records"), shapes]
    sources += [pa.Table.from_pandas(typed), polars.from_pandas(typed), polars.from_pandas(FRAME).lazy()]
    sources += [FRAME.to_dict("list"), [FRAME[:1], FRAME[1:]], tmp_path / "a.parquet", tmp_path / "a.geojson"]
    for source in sources:
        assert_clean(nextplace.read(source))
    assert nextplace.read(shapes.to_crs(3857)).places.lat == pytest.approx([40.7301, 40.75])
    checkins = nextplace.read(FRAME)
    assert nextplace.read(checkins) is checkins


def test_several_files_a_folder_and_standard_input(tmp_path, monkeypatch):
    FRAME[:1].drop(columns="category").to_csv(tmp_path / "a.csv", index=False)
    FRAME[1:].to_parquet(tmp_path / "b.parquet")
    assert_clean(nextplace.read([tmp_path / "b.parquet", str(tmp_path / "a.csv")]))
    assert_clean(nextplace.read(tmp_path))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert_clean(nextplace.read("-"))


def test_columns_are_named_or_numbered_where_they_cannot_be_known():
    roles = HEADER.split(",")
    names = ["Kunde", "Ort", "Zeit", "Breite", "Länge", "Art"]
    german = "Titel\n" + SEMICOLONS.replace(";".join(roles), ";".join(names))
    assert_clean(read(german, columns=dict(zip(roles, names, strict=True))))
    assert_clean(read(CLEAN.partition("\n")[2], columns={role: str(n) for n, role in enumerate(roles, 1)}))
    assert read(CLEAN, columns={"user": ""}).users.tolist() == ["me"]
    with pytest.raises(NextplaceError, match=r"no time column. Its columns are 'Kunde', 'Ort'"):
        read(german)


SWAPPED = CLEAN.replace("lat,lon", "lon,lat")
MISTAKES = {
    "'user' and 'user_id' could each be the user.*columns={'user': 'user'}": CLEAN.replace(
        "category", "user_id"
    ),
    "could each be the time. Rename": CLEAN.replace("category", "time"),
    "no user column": CLEAN.replace("user", "who"),
    "no lon column": CLEAN.replace("lon", "x"),
    "row 2: latitude and longitude seem to be swapped": SWAPPED,
    "row 3: cannot read the time 'soon'": CLEAN.replace("2024-02-01T15:30:00Z", "soon"),
    "row 3: the place is missing": CLEAN.replace("Zoë,p2", "Zoë,#N/A"),
    r"row 3: cannot read the lon '\(73.98\)'": CLEAN.replace("-73.98,", "(73.98),"),
    "row 5: it has 7 fields where others have 6": "Title\n\n" + CLEAN.replace("Zoë,", "Zoë,B,"),
    "row 3: a quotation mark": CLEAN.replace("Coffee", '"Coffee', 1),
    "row 2: a quotation mark": CLEAN.replace("p1", '"p1', 1),
    "rounded as a number": CLEAN.replace("p1", "1.23457E+17"),
    "row 2: it is not a valid JSON object": LINES.replace("Zoë", 'Z"o'),
    "row 2: the user should be text": LINES.replace('"Zoë"', "[1]"),
    "not valid JSON at line 1": "[{}, oops]",
    "it is empty": "",
    "no check-ins": HEADER,
    "not a table": CLEAN.encode("utf-16-le"),
    r"cut short \(Compressed file ended": gzip.compress(CLEAN.encode())[:-20],
    "it is damaged": FRAME.to_parquet()[:-20],
    "Cannot open the stream": zipped(**{"[Content_Types].xml": "<a/>"}),
    "Get it again": FRAME.to_parquet(compression=None).replace(b"Coffee", b"Coff\xffe"),
    "holds no table": zipped(**{"photo.jpg": ""}),
    "row 2: the category is longer than 10,000 bytes": CLEAN.replace("Café", "x" * 10_001),
    "row is longer than": CLEAN + "x" * 3_000_000,
    "nested more than 64": '{"a":' * 65 + "1" + "}" * 65,
    "501 columns": HEADER + ",x" * 495,
    "most of its lines are blank": HEADER + ",x" * 400 + "\n" * 100_000,
    "packed more than 3 times": gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"x")))),
    "unpacks to more than 100 times": gzip.compress(bytes(1 << 20)) * 65,
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(NextplaceError, match=message):
        read(MISTAKES[message])


def test_a_sheet_with_a_far_off_cell_is_refused(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        FRAME.to_excel(book, sheet_name="Visits")
        book.sheets["Visits"]["ZZ100000"] = 1
    with pytest.raises(NextplaceError, match="unpacks to more"):
        nextplace.read(tmp_path / "a.xlsx")


def test_a_text_that_is_stored_once_and_shown_often_is_refused():
    column = pa.DictionaryArray.from_arrays(pa.repeat(0, 10_000), ["x" * 9_000])
    packed = io.BytesIO()
    pq.write_table(pa.table({"user": column}), packed, store_schema=False)
    workbook = {
        "[Content_Types].xml": "",
        "xl/sharedStrings.xml": f"<si>{'x' * 9_000}</si>",
        "xl/worksheets/sheet1.xml": '<c r="A1" t="s"><v>0</v></c>' * 10_000,
    }
    for content in (packed.getvalue(), zipped(**workbook)):
        with pytest.raises(NextplaceError, match="unpacks to more"):
            read(content)


def test_brackets_in_json_text_are_not_nesting():
    assert read(LINES.replace("Café", '\\"' + "[" * 99)).places.categories[0] == '"' + "[" * 99


def test_swapped_axes_are_cured_as_the_message_says():
    assert_clean(read(SWAPPED, columns={"lat": "lon", "lon": "lat"}))


def test_every_dropped_row_is_counted_with_examples():
    dirt = "\nu,p,never,1,2\n,p,1700000000,1,2\nu,p\nu,p,1700000000,1,2\n"
    dirt += "u,q,1700000000,0,0\nu,r,1700000000,95,2\n"
    found = nextplace.inspect(io.StringIO(many(300) + dirt)).to_dict()
    (file,) = found["files"]
    assert {reason: tally["example_rows"] for reason, tally in file["dropped"].items()} == {
        "blank row": [302],
        "missing or unreadable time": [303],
        "missing or unreadable user": [304],
        "wrong number of fields": [305],
        "duplicate of user, place and time": [306],
    }
    assert file["kept"]["position unknown"]["example_rows"] == [307, 308]
    assert found["checkins"] + sum(found["dropped"].values()) == file["rows"] == 307


def test_a_fifth_of_the_rows_may_be_incomplete(caplog):
    gaps = [",p,1700000000,1,2\n", "u,,1700000000,1,2\n", "u,p,,1,2\n", "u,p,NULL,1,2\n"] * 5
    assert len(read(many(80) + "".join(gaps))) == 80
    assert "20 incomplete or unreadable rows. The first is row 82: the user is missing" in caplog.text
    with pytest.raises(NextplaceError, match=r"the time is missing. In all, 20 of 99 rows"):
        read(many(79) + "".join(gaps))
    with pytest.raises(NextplaceError, match="row 101"):
        read(many(99) + gaps[0], strict=True)


def test_many_unreadable_rows_mean_a_misunderstanding():
    assert len(read(many(20) + "Total,20,20,,\n(20 rows)\nExported by Ann\n")) == 20
    assert len(read(many(495) + "u,p,never,1,2\n" * 5)) == 495
    assert len(read(many(10) + "Subtotal,10\n" + many(20).partition("\n")[2])) == 20
    with pytest.raises(NextplaceError, match=r"row 100: cannot read the time 'never'.* 1 of 99 rows"):
        read(many(98) + "u,p,never,1,2\n")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["007", "7", "7.0", "1e3", "null", "-5"], ["-5", "007", "1e3", "7", "7.0", "null"]),
        (["7.0", "7", "12.0"], ["12", "7"]),
        (["9007199254740993", "9007199254740992"], ["9007199254740992", "9007199254740993"]),
    ],
)
def test_ids_are_text(written, expected):
    assert (
        read("user,place,time\n" + "".join(f"{id},p,1700000000\n" for id in written)).users.tolist()
        == expected
    )


def test_numbers_as_ids():
    frame = pd.DataFrame({"user": [7.0, 1234567890123.0], "place": [1, 2], "time": 1_700_000_000})
    assert nextplace.read(frame).users.tolist() == ["1234567890123", "7"]
    assert [as_id(each) for each in (7, 7.0, " 7", "007")] == ["7", "7", "7", "007"]
    with pytest.raises(NextplaceError, match="rounded as a number"):
        nextplace.read(frame.assign(user=2.0**53 + 2))


def test_doubtful_ids_are_told_of(caplog):
    read(CLEAN.replace("NA", "ZOË").replace("p1", '"1,001"').replace("p2", "12"), friends=[("a", "b")])
    for doubt in ("look alike", "thousands separators", "No id in the friendships"):
        assert doubt in caplog.text


@pytest.mark.parametrize("text", ["user,friend\nZoë,007\n007,Zoë\n", "source;target\n007;Zoë", "007 Zoë\n"])
def test_friendships(text):
    checkins = read(CLEAN, friends=io.StringIO(text))
    assert checkins.users[checkins.friends].tolist() == [["007", "Zoë"]]
    assert len(checkins.users) == 3


def test_a_place_list_gives_facts_zones_and_unvisited_places():
    places = io.StringIO("id,name,latitude,longitude\np1,Tower,35.66,139.75\np9,Shrine,35.7,139.8\n")
    checkins = read("user,place,time\na,p1,2024-01-01 09:00\n", places=places)
    assert checkins.places.name.tolist() == ["Tower", "Shrine"]
    assert checkins.places.listed.all()
    assert (checkins.time[0], checkins.offset[0]) == (1_704_067_200, 540)


@pytest.mark.parametrize(
    "text", ["007\r\n\r\n a b \r\n007", "place\n007\na b\n", "name;Place ID\nx;007\ny;a b", '"007"\n"a b"']
)
def test_a_list_of_place_ids(text):
    assert read_place_ids(io.BytesIO(text.encode("utf-8-sig"))) == ["007", "a b"]
