"""What an address or a hash says without naming anything: its scope and network, or its kind."""

import ipaddress
import socket
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

# The first range that holds an address gives its scope; the rest of IPv6 is reserved. Python's lists vary by version.
SCOPES = {
    "unspecified": "0.0.0.0/8 ::/128",
    "loopback": "127.0.0.0/8 ::1/128",
    "private": "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 fc00::/7",
    "shared": "100.64.0.0/10",
    "link-local": "169.254.0.0/16 fe80::/10",
    "multicast": "224.0.0.0/4 ff00::/8",
    "broadcast": "255.255.255.255/32",
    "reserved": "240.0.0.0/4 192.0.2.0/24 198.51.100.0/24 203.0.113.0/24 198.18.0.0/15 2001:db8::/32",
    "public": "0.0.0.0/0 2000::/3",
}
NONE = "no address"
HASHES = {32: "MD5", 40: "SHA-1", 56: "SHA-224", 64: "SHA-256", 96: "SHA-384", 128: "SHA-512"}
FEWEST_ROWS, LEAST_SHARE, MOST_NETWORKS = 10, 0.01, 15
SAMPLE = 1000
_MAPPED, _INVALID = bytes(10) + b"\xff\xff", b"\x01" * 16  # IPv4 within IPv6; and an address that is never assigned
_AROUND = r"^\[([^\]%]*).*$|^([\d.]+)[:/]\d+$|^([^%/]*)[%/].*$"  # brackets, ports, zones and masks


@dataclass(frozen=True)
class IdentifierCode:
    """The `levels` that training saw of each trait, commonest first."""

    levels: dict[str, list[str]]

    @classmethod
    def fit(cls, column: pl.Series) -> Self | None:
        """None for a column that holds neither addresses nor hashes."""
        seen = column.drop_nulls()
        if seen.is_empty():
            return None
        sample = seen.gather_every(len(seen) // SAMPLE + 1)
        if (_addresses(sample)["scope"] != NONE).sum() > len(sample) / 2:
            traits = _addresses(seen)
        elif (_hashes(sample)["kind"] != "no hash").sum() > len(sample) / 2:
            traits = _hashes(seen)
        else:
            return None
        levels = {}
        for own in traits:
            counts = own.value_counts().sort("count", own.name, descending=[True, False])
            fewest = max(FEWEST_ROWS, LEAST_SHARE * len(own)) if own.name == "network" else 1
            if kept := counts.filter(pl.col("count") >= fewest)[own.name].head(MOST_NETWORKS).to_list():
                levels[own.name] = kept
        return cls(levels)

    @property
    def kinds(self) -> list[tuple[str, int]]:
        return [("categorical", len(own) + 1) for own in self.levels.values()]

    def values(self, column: pl.Series, encoder: str | None = None) -> np.ndarray:
        traits = _addresses(column) if "scope" in self.levels else _hashes(column)
        codes = [
            traits[name].replace_strict(own, range(len(own)), default=len(own)).to_numpy()
            for name, own in self.levels.items()
        ]
        return np.where(column.is_null().to_numpy()[:, None], np.nan, np.transpose(codes))

    def described(self, codes: np.ndarray) -> list[str | None]:
        """The finest trait of these codes, in words."""
        names = dict(enumerate(list(self.levels.values())[-1]))
        return [names.get(code) for code in codes[:, -1].tolist()]


def _hashes(column: pl.Series) -> pl.DataFrame:
    text = pl.lit(column.cast(pl.String))
    kind = pl.when(text.str.contains(r"^[0-9a-fA-F]+$")).then(text.str.len_bytes()).otherwise(0)
    return pl.select(kind=kind.replace_strict(HASHES, default="no hash"))


def _addresses(column: pl.Series) -> pl.DataFrame:
    """Each address's `scope`, and its `network`: the /24 of IPv4 or the /48 of IPv6."""
    column = column.cast(pl.String).fill_null("")
    distinct = column.unique()
    packed = b"".join(map(_packed, distinct.str.strip_chars().str.replace(_AROUND, "${1}${2}${3}").to_list()))
    high, low = np.frombuffer(packed, ">u8").astype(np.uint64).reshape(-1, 2).T
    is_four, places = (high == 0) & (low >> 32 == 0xFFFF), np.full(len(distinct), list(SCOPES).index("reserved"))
    for place, ranges in reversed(list(enumerate(SCOPES.values()))):
        for network in map(ipaddress.ip_network, ranges.split()):
            first, mask = (int(own) for own in (network.network_address, network.netmask))
            inside = is_four if network.version == 4 else high & (mask >> 64) == first >> 64
            places[inside & (low & (mask % 2**64) == first % 2**64)] = place
    places[(high == low) & (low == int.from_bytes(_INVALID[:8]))] = len(SCOPES)
    shifts = np.array([[3], [2], [1]], np.uint64)
    parts = np.where(is_four, low >> 8 * shifts & 0xFF, high >> 16 * shifts & 0xFFFF)
    groups = map(pl.Series, parts)
    six = [f"{a:x}:{b:x}:{c:x}::/48" for a, b, c in parts[:, ~is_four].T.tolist()]
    networks = pl.select(pl.format("{}.{}.{}.0/24", *groups)).to_series().scatter(np.flatnonzero(~is_four), six)
    scopes = pl.Series([*SCOPES, NONE]).gather(places)
    traits = pl.select(text=distinct, scope=scopes, network=networks.zip_with(scopes != NONE, scopes))
    return column.to_frame("text").join(traits, "text", how="left", maintain_order="left").drop("text")


def _packed(text: str) -> bytes:
    try:
        if ":" in text:
            return socket.inet_pton(socket.AF_INET6, text)
        return _MAPPED + socket.inet_pton(socket.AF_INET, text)
    except (OSError, ValueError):
        return _INVALID
