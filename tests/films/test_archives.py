import gzip
import random
import struct
import tarfile
import zipfile
from io import BytesIO

import numpy as np
import pydicom
import pytest

from lungx_hf import UnreadableFilm, read_film
from lungx_hf.errors import NotAPicture
from lungx_hf.films import archives
from lungx_hf.films.archive_paths import open_file
from lungx_hf.films.folders import files_of
from tests.support import exports, films
from tests.support.exports import pack

KINDS = ["a.zip", "a.tar", "a.tar.gz", "a.tar.bz2", "a.tar.xz"]
FILM = films.CLEAR.read_bytes()


def causes(path):
    found = []
    for file in files_of(path):
        try:
            found.append(read_film(file) and "ok")
        except UnreadableFilm as error:
            found.append(error.cause)
    return found


@pytest.mark.parametrize("name", KINDS)
def test_a_film_in_an_archive_is_the_film(name, tmp_path):
    entries = {"z\\b.jpeg": FILM, "./a/IM1": films.dicom(films.chest()), "__MACOSX/._b": b"x"}
    archive = pack(tmp_path / name, entries).rename(tmp_path / "export")
    assert list(files_of(tmp_path)) == [archive / "z/b.jpeg", archive / "a/IM1"]
    assert np.array_equal(read_film(archive / "z/b.jpeg").pixels, read_film(FILM).pixels)
    assert np.array_equal(read_film(archive / "a/IM1").pixels, read_film(entries["./a/IM1"]).pixels)
    with pytest.raises(UnreadableFilm, match="archive of several films"):
        read_film(archive)
    alone = pack(tmp_path / name, {"notes.txt": b"x", "film": FILM})
    assert np.array_equal(read_film(alone.read_bytes()).pixels, read_film(FILM).pixels)


def test_a_compressed_tar_gives_each_entry_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "_WINDOW", 5000)
    entries = {f"{number}": bytes([number]) * 1500 for number in range(30)}
    archive = pack(tmp_path / "a.tar.gz", entries)
    for name in random.Random(0).choices(list(entries), k=120):
        assert open_file(archive / name)[0].read() == entries[name]


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("name", KINDS[:3])
def test_odd_entries_get_a_message_and_the_others_are_read(name, tmp_path):
    inner = pack(tmp_path / "inner.zip", {"film": FILM}).read_bytes()
    entries = [("../x", FILM), ("inner.zip", inner), ("/film", FILM), ("film", FILM)]
    outside, nested, *rest = causes(pack(tmp_path / name, entries))
    assert "leads out" in outside and "archive inside an archive" in nested and rest == ["ok"] * 2


@pytest.mark.parametrize("name", KINDS[:3])
def test_a_cut_off_archive_says_so(name, tmp_path):
    archive = pack(tmp_path / name, {"one": FILM, "two": FILM})
    whole = archive.read_bytes()
    between_entries = 512 + -(-len(FILM) // 512) * 512
    for size in (len(whole) * 3 // 4, between_entries):
        archive.write_bytes(whole[:size])
        assert "cut off" in causes(archive)[-1]


def test_bombs_are_refused_before_they_are_inflated(tmp_path):
    zeros = b"\x89PNG" + bytes(70 * 2**20)
    one = pack(tmp_path / "one.zip", {"bomb": zeros, "film": FILM})
    assert causes(one) == ["it inflates past its limit of 64 MB", "ok"]
    many = pack(tmp_path / "many.zip", {str(n): zeros[: 60 * 2**20] for n in range(5)})
    assert "the archive inflates past" in causes(many)[0]
    (member := tarfile.TarInfo("bomb")).size = 2**32
    (tmp_path / "a.tgz").write_bytes(gzip.compress(member.tobuf() + bytes(2**20)))
    assert "the archive inflates past" in causes(tmp_path / "a.tgz")[0]
    member.type = tarfile.GNUTYPE_LONGNAME
    (tmp_path / "b.tgz").write_bytes(gzip.compress(member.tobuf() + bytes(2**20)))
    assert "past the limit" in causes(tmp_path / "b.tgz")[0]


def test_an_entry_that_lies_about_its_size_is_not_inflated_further(tmp_path):
    data = bytearray(pack(tmp_path / "a.zip", {"bomb": FILM + bytes(2**24)}).read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, 1000)
    (tmp_path / "a.zip").write_bytes(data)
    assert "damaged" in causes(tmp_path / "a.zip")[0]


@pytest.mark.parametrize("name", KINDS[:2])
def test_too_many_entries(name, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_ENTRIES", 3)
    [cause] = causes(pack(tmp_path / name, dict.fromkeys("abcd", b"x")))
    assert "entries: split it" in cause


def test_an_encrypted_zip_and_other_methods(tmp_path):
    data = bytearray(pack(tmp_path / "a.zip", {"film": FILM}).read_bytes())
    data[data.rindex(b"PK\1\2") + 8] |= 1
    (tmp_path / "a.zip").write_bytes(data)
    assert "encrypted" in causes(tmp_path / "a.zip")[0]
    with zipfile.ZipFile(tmp_path / "b.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("film", FILM)
    assert "another method" in causes(tmp_path / "b.zip")[0]


@pytest.mark.parametrize("name", ["labels.xlsx", "labels.ods"])
def test_a_workbook_is_no_archive_of_films(name, tmp_path):
    book = exports.write_workbook(tmp_path / name, [["a", 1]])
    assert list(files_of(tmp_path)) == [book]
    with pytest.raises(NotAPicture, match="workbook"):
        read_film(book)


def test_a_dicomdir_stands_for_its_files_even_in_lower_case(tmp_path):
    for name, content in exports.contents(exports.write_export(tmp_path / "disc")).items():
        (copy := tmp_path / "copy" / name.lower()).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(content)
    listed = list(files_of(tmp_path / "copy/dicomdir"))
    assert len(listed) == 7 and all(path.is_file() for path in listed)
    listed[0].unlink()
    assert "cannot be opened" in causes(tmp_path / "copy/dicomdir")[0]


@pytest.mark.parametrize("source", exports.SOURCES)
def test_a_dataset_is_a_film_and_stays_as_it_was(source):
    file = exports.SOURCES[source]()
    dataset = pydicom.dcmread(BytesIO(file))
    assert np.array_equal(read_film(dataset).pixels, read_film(file).pixels)
    assert dataset == pydicom.dcmread(BytesIO(file))
    if source != "compressed":
        del dataset.file_meta
        assert np.array_equal(read_film(dataset).pixels, read_film(file).pixels)
        assert not hasattr(dataset, "file_meta")
