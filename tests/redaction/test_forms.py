"""Keys, accounts and addresses that their own form gives away."""

import base64
import string

import pytest

from tests.redaction.support import assert_masks, key_lines, marked, masked, noise

HEX = "0123456789abcdef"
KEYS = [
    *(prefix + noise(44) for prefix in (
        "sk-svcacct-", "sk-or-v1-", "gldt-", "glrt-", "dckr_oat_", "tgp_v1_", "wandb_v1_", "llx-",
        "cfut_", "vcp_",
        "napi_", "pscale_pw_", "tskey-auth-", "sntryu_", "glsa_", "shpss_", "xkeysib-", "PMAK-", "rubygems_",
        "dp.st.", "hvs.", "AQ.Ab8", "sk_prod_", "figd_", "HRKU-", "1//0",
    )),
    "SK" + noise(32, HEX), "re_" + noise(8) + "_" + noise(24), "abc8" + "Q~" + noise(34),
    "pat" + noise(14) + "." + noise(64, HEX), "M" + noise(25) + "." + noise(6) + "." + noise(38),
    "hf_" + noise(34, string.ascii_letters), "glpat-" + noise(30) + ".01." + noise(9, HEX),
    "$2b" + "$12$" + noise(53),
]  # fmt: skip
FIRST, SECOND, THIRD = key_lines(3)
END = "-----END PRIVATE " + "KEY-----"


@pytest.mark.parametrize("key", KEYS, ids=lambda key: key[:8])
def test_a_providers_key_is_masked_whole(key):
    assert_masks("Use (§), or\n§.", key)


@pytest.mark.parametrize(
    ("case", "body"),
    [
        ("Here:\n§\nThanks", f"{FIRST}\n{SECOND}\n{THIRD}\nQk9EWQ=="),
        ("§\n$ ls", f"{FIRST[:20]}\n{END}"),
        ("KEY_BODY is § here", "MIIEvQIB" + f"ADANBgkqhkiG9w0BAQEFAASC{FIRST}"),
        ("§", "b3BlbnNzaC1r" + f"ZXktdjEAAAAA{FIRST}"),
        ("    7→§", f"{FIRST}\n    8→{SECOND}"),
        ("-§\n context", f"{FIRST}\r\n-{SECOND}"),
        ("> §", f"{FIRST}\n> {SECOND}"),
        ('key = "§";', f'{FIRST}\\n" +\n    "{SECOND}'),
        ('{"out": "§"}', f"{FIRST}\\n{SECOND}".replace("/", "\\/")),
    ],
    ids=range(9),
)
def test_a_private_keys_body_is_masked_without_its_first_line(case, body):
    assert_masks(case, body)


@pytest.mark.parametrize(
    "iban",
    ["DE89370400440532013000", "GB82 WEST 1234 5698 7654 32", "FR14-2004-1010-0505-0001-3M02-606",
     "nl91 abna 0417 1643 00", "NO93\xa08601\xa01117\xa0947"],
)  # fmt: skip
def test_an_iban_is_masked_alike_however_it_is_spaced(iban):
    assert_masks("Pay § EUR 1200 today", iban)
    assert masked(iban) == masked("".join(filter(str.isalnum, iban)).upper())


@pytest.mark.parametrize(
    "address",
    ["田中@example.com", "bob@例子.com", "用户@例子.中国", "δοκιμή@παράδειγμα.δοκιμή", "संपर्क@उदाहरण.भारत",
     "김철수@example.kr", "ann＠example.com", "bob@xn--fsqu00a.xn--fiqs8s"],
)  # fmt: skip
def test_an_address_in_any_script_is_masked(address):
    for case in ("To: <§>, cc", "请联系§，谢谢", "メールは§です"):
        assert_masks(case, address)


@pytest.mark.parametrize(
    ("case", "content"),
    [("headers = Basic §", "bob:hunter"), ("user_data: §", "#!/bin/sh\nexport DB_PASSWORD=hunter22\n"),
     ("echo § | base64 -d", "sk-" + noise(40))],
)  # fmt: skip
def test_base64_that_holds_a_secret_is_masked(case, content):
    assert_masks(case, base64.b64encode(content.encode()).decode())


def test_the_lines_of_a_key_are_masked_in_a_list():
    assert marked(masked([FIRST, SECOND, "done"])) == ["§", "", "done"]


@pytest.mark.parametrize(
    "value",
    [
        f"-----BEGIN CERTIFICATE-----\n{FIRST}\n{SECOND}\n-----END CERTIFICATE-----",
        f"{noise(64, HEX)}\n{noise(64, HEX, 1)}", f"sha384-{FIRST}", "DE89370400440532013001",
        "secret_manager_client_factory_v2", "fw_update_scheduler_enabled", "basic understanding",
        base64.b64encode(b"Please reset your password soon.").decode(),
    ],
    ids=range(8),
)  # fmt: skip
def test_what_only_resembles_one_is_kept(value):
    assert masked(value) == value
