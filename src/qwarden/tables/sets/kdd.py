"""KDD-99 and NSL-KDD, which share their 41 features."""

from dataclasses import replace

from qwarden.tables.schema import Schema, words

_FEATURES = words("""
    duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
    num_failed_logins logged_in num_compromised root_shell su_attempted num_root
    num_file_creations num_shells num_access_files num_outbound_cmds is_host_login is_guest_login
    count srv_count serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate
    diff_srv_rate srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate
    dst_host_diff_srv_rate dst_host_same_src_port_rate dst_host_srv_diff_host_rate
    dst_host_serror_rate dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate
""")
_CATEGORIES = ("protocol_type", "service", "flag")

# The usual grouping, with httptunnel under U2R: KDDTest+ then has 200 U2R rows.
_FAMILIES = {
    "dos": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
    "r2l": "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy "
    "warezclient warezmaster worm xlock xsnoop",
    "u2r": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
}

NSL_KDD = Schema(
    name="nsl-kdd",
    title="NSL-KDD",
    extractor="kdd",
    signature=("src_bytes", "srv_count", "dst_host_srv_count"),
    layouts=(
        (*_FEATURES, "label", "difficulty"),
        (*_FEATURES, "label"),
        (*_FEATURES, "difficulty"),
        _FEATURES,
    ),
    shapes={"protocol_type": "tcp|udp|icmp", "label": r"\D.*|", "difficulty": r"[\d.,]*"},
    spellings={
        **dict.fromkeys(words("class labels attack attack_type outcome target xattack"), "label"),
        **dict.fromkeys(words("level difficulty_level last_flag"), "difficulty"),
    },
    copies=(
        (r"\.arff", ".txt"),
        (r"_20Percent\.(txt|arff)", ".txt"),
        (r"-21\.(txt|arff)", "+.txt"),
        ("_10_percent", ""),
    ),
    numbers=tuple(name for name in _FEATURES if name not in _CATEGORIES),
    categories=_CATEGORIES,
    unread={"difficulty": "counts the classifiers that got the label right, so it leaks it"},
    families={"|".join(labels.split()): family for family, labels in _FAMILIES.items()},
)

KDD99 = replace(NSL_KDD, name="kdd99", title="KDD-99", marks={"label": r"\.$"})
