"""UNSW-NB15: the training and test partitions, and the four large files that have no header."""

import polars as pl

from qwarden.tables.schema import ROW_NUMBER, Schema, words

_LARGE_FILES = words("""
    src_ip src_port dst_ip dst_port proto state dur sbytes dbytes sttl dttl sloss dloss service
    sload dload spkts dpkts swin dwin stcpb dtcpb smean dmean trans_depth response_body_len sjit
    djit start end sinpkt dinpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl
    ct_flw_http_mthd is_ftp_login ct_ftp_cmd ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm
    ct_src_dport_ltm ct_dst_sport_ltm ct_dst_src_ltm
""")
_IDENTITY = words("start end src_ip src_port dst_ip dst_port")
_CATEGORIES = words("proto service state")


def _name_normal_rows(frame: pl.DataFrame) -> pl.DataFrame:
    """The large files leave the category of a normal row blank; its binary label says 0."""
    if "label" in frame and "binary_label" in frame:
        normal = pl.when(pl.col("binary_label") == "0").then(pl.lit("Normal"))
        frame = frame.with_columns(pl.col("label").fill_null(normal))
    return frame.drop("binary_label", strict=False)


UNSW_NB15 = Schema(
    name="unsw-nb15",
    title="UNSW-NB15",
    extractor="unsw-nb15",
    signature=("sbytes", "sload", "tcprtt"),
    layouts=((*_LARGE_FILES, "attack_cat", "binary_label"), _LARGE_FILES),
    shapes={"src_ip": r"\d+(\.\d+){3}", "state": "[a-z]+", "start": r"1\d{9}"},
    spellings={
        "label": "binary_label",
        "smeansz": "smean",
        "dmeansz": "dmean",
        "res_bdy_len": "response_body_len",
        "sintpkt": "sinpkt",
        "dintpkt": "dinpkt",
    },
    numbers=("rate", *(name for name in _LARGE_FILES if name not in (*_IDENTITY, *_CATEGORIES))),
    categories=_CATEGORIES,
    identity=(*_IDENTITY, "binary_label"),
    label=("attack_cat", "binary_label"),
    leaks={
        **dict.fromkeys(words("sttl dttl ct_state_ttl"), "tells the attack generator's hosts"),
        **dict.fromkeys(words("stcpb dtcpb"), "a random TCP sequence number"),
        "binary_label": "another form of the label",
    },
    unread={"id": ROW_NUMBER},
    epoch=True,
    convert=_name_normal_rows,
    labels={"backdoors?": "backdoor"},
)
