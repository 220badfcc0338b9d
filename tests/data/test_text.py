import ipaddress

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import telemend as tm
from telemend.data.identifiers import IdentifierCode
from telemend.data.text_code import MOST_CHARACTERS, TextCode
from telemend.data.text_grams import grams

examples = settings(derandomize=True, deadline=None, max_examples=40, database=None)


def buckets(*texts):
    found = grams(pl.Series(texts, dtype=pl.String))
    return [sorted(own.tolist()) for own in np.split(found.indices, found.indptr[1:-1])]


def traits(*texts):
    return IdentifierCode.fit(pl.Series(texts * 10)).levels


def test_hashes_stay_what_saved_models_expect():
    pinned = "19798 21316 22634 58550 70278 78894 89601 92352 162575 164927 219737 229047 237140 240894 245007"
    assert buckets("Ok 7 é漢") == [[int(own) for own in pinned.split()]]


@examples
@given(st.lists(st.none() | st.text(max_size=30), min_size=1, max_size=6))
def test_a_text_has_each_bucket_once_whatever_its_neighbours(texts):
    together = buckets(*texts)
    assert together == [buckets(text)[0] for text in texts]
    assert all(len(set(own)) == len(own) and bool(own) == bool(text) for own, text in zip(together, texts, strict=True))


@pytest.mark.parametrize(
    "texts",
    [
        ("Диск переполнен", "ПЕРЕПОЛНЕН ДИСК сервера", "пароль отклонён"),
        ("磁盘空间不足", "服务器磁盘不足", "用户密码错误"),
    ],
)
def test_other_scripts_share_buckets_by_their_words(texts):
    first, alike, other = map(set, buckets(*texts))
    assert len(first & alike) > 5 > 1 >= len(first & other)


def test_blank_text_is_missing_and_only_the_start_of_a_long_one_counts():
    code, long = TextCode.fit(pl.Series(["disk is full", "disk is slow", None]), 4, None), "disk " * MOST_CHARACTERS
    values = code.values(pl.Series([None, "", " \n", "?", long, long + "is full" * 10**5]), None)
    assert np.isnan(values[:3]).all()
    assert np.isfinite(values[3:]).all()
    assert (values[4] == values[5]).all()
    assert TextCode.fit(pl.Series([None, " "]), 4, None) is None


def test_a_word_of_one_row_leaves_no_trace():
    code = TextCode.fit(pl.Series(["disk is full", "disk is slow", "hunter"]), 4, None)
    assert not set(buckets("hunter")[0]) & set(code.buckets.tolist())


def test_telemends_own_columns_are_not_text_to_model():
    words = [f"a b {row}" for row in range(50)]
    columns = dict.fromkeys(["note", "generated", "input_generated", "logs:lines"], words)
    assert tm.Table(pl.DataFrame(columns | {"logs:records": range(50)})).texts == ["note"]


@examples
@given(st.ip_addresses(), st.integers(0, 65535))
def test_an_address_is_in_its_network_with_or_without_a_port(address, port):
    levels = traits(str(address), f"{address}:{port}" if address.version == 4 else f"[{address.exploded}]:{port}")
    address = getattr(address, "ipv4_mapped", None) or address
    (scope,), (network,) = levels["scope"], levels["network"]
    assert address in ipaddress.ip_network(network)
    assert (scope == "multicast", scope == "loopback") == (address.is_multicast, address.is_loopback)


@pytest.mark.parametrize(
    ("scope", "texts"),
    [
        ("private", ["10.1.2.3", "172.31.0.1:80", "::ffff:192.168.0.1", "fd00::1", "10.0.0.0/8"]),
        ("public", ["172.32.0.1", "8.8.8.8", "[2606:4700::1]:443"]),
        ("link-local", ["169.254.1.1", "fe80::1%eth0"]),
        ("unspecified", ["0.0.0.0", "::"]),
        ("broadcast", ["255.255.255.255"]),
    ],
)
def test_scopes(scope, texts):
    assert traits(*texts)["scope"] == [scope]


def test_other_identifiers_give_only_their_kind_or_nothing():
    assert traits("ab" * 16, "cd" * 32, "ef" * 32, "-") == {"kind": ["SHA-256", "MD5", "no hash"]}
    assert IdentifierCode.fit(pl.Series(["C1x9", "00:1a:2b:3c:4d:5e", "999.1.1.1", "a\0"])) is None
    assert IdentifierCode.fit(pl.Series([None], dtype=pl.String)) is None
    assert tm.Table(pl.DataFrame({"peer": ["[::1]:80", "[fe80::1%eth0]:22"] * 20})).types == {"peer": "id"}
