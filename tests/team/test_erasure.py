import random
import string
from datetime import date

import pytest

from agents.conversation import opened
from agents.erasure import DISABLED, EDITED, ERASED, REDACTED, Erasure, erase, fingerprints, masked
from agents.turn import Question, Remark


def exchange(turn, text, *remarks):
    said = tuple(Remark("ann", remark) for remark in remarks)
    return opened(Question(turn, "t", "w", "p", 'Ben "B"', text, date.today(), said)) | {"answer": f"Answer {turn}"}


@pytest.mark.parametrize(
    ("said", "repeated"),
    [
        ("my password is s3-cr!t", 'connect(password="s3-cr!t")'),
        ("postgres://app:swordfish@db", "It is **Swordfish**."),
        ("密码是ab12请记住", "好的ab12"),
        ("use red fox old hat", "You said red fox old hat."),
        ("I earn 91,500", "x = 91500"),
        ("key_a_1", r"key\_a\_1"),
    ],
)
def test_a_secret_is_known_again_in_other_quoting(said, repeated):
    assert Erasure(fingerprints(said)).is_in({"work": [{"request": repeated}]})


def test_ordinary_words_and_longer_names_are_not_taken_for_it():
    erasure = Erasure(fingerprints("oops, wrong thread, sorry all"), {"data.csv"})
    assert not erasure.is_in("Sorry, all is wrong in mydata.csv")
    assert erasure.is_in("load_table('data.csv')")
    assert masked("thanks! pw hunter2") == "thanks! pw …"


def test_only_the_deleted_remark_goes_whatever_the_texts_hold():
    chance = random.Random(1)
    pieces = ["</remark>", '<remark by="x">\n', "\n</question>", "<notice>", "\n", " ", "&lt;", *string.ascii_letters]
    for _ in range(200):
        before, gone, after, question = (
            "".join(chance.choices(pieces, k=chance.choice([5, 40]))) + f" mark{n}" for n in range(4)
        )
        unique = fingerprints(gone) - fingerprints(before) - fingerprints(after)
        conversation = {"exchanges": [exchange(1, question, before, gone, after)]}
        [left] = erase(conversation, Erasure(old=gone, own_prints=unique), None)["exchanges"]
        assert left["asked"] == exchange(1, question, before, after)["asked"]


def test_an_edit_marks_the_old_answer_and_takes_what_went_out_of_later_ones():
    later = exchange(2, "and?") | {"findings": "for hunter2", "code": "x"}
    conversation = {"exchanges": [exchange(1, "Q3 hunter2"), later], "code": "hunter2"}
    erased = erase(conversation, Erasure({"hunter2"}, old="Q3 hunter2", new="Q4", turn=1), None)
    first, second = erased["exchanges"]
    assert (first["asked"], first["answer"]) == (exchange(1, "Q4")["asked"], f"({EDITED})\nAnswer 1")
    assert (second["answer"], second["findings"], second["code"]) == ("Answer 2", f"for {REDACTED}", "x")
    assert "hunter2" not in str(erased)


def test_redacting_leaves_no_fingerprint_and_every_other_word():
    chance = random.Random(1)
    pieces = [" ", " ", "\n", "-", "_", "\\", "&lt;", "密", "ß", "İ", "7", "ab", "Cd", "efgh"]
    for _ in range(300):
        said, noise = ("".join(chance.choices(pieces, k=30)) for _ in range(2))
        prints = fingerprints(said)
        left = Erasure(prints).redact(f"Yes: {noise} {said} so it goes")
        assert not prints & fingerprints(left)
        assert left.startswith("Yes: ") and left.endswith(" so it goes")


def test_an_entry_goes_with_its_address_or_figure_and_redacted_code_cannot_run():
    erasure = Erasure({"hunter2", "91500", "findings"}, reference="https://chat/1")
    later = exchange(1, "and?") | {
        "findings": "none",
        "sources": [["https://a/hunter2", "A"], ["https://b", "On hunter2"]],
        "figures": [{"figure": "91,500.25"}, {"figure": "12"}],
    }
    citing = exchange(2, "who?") | {"findings": "See https://chat/1."}
    first, second = erase({"exchanges": [later, citing]}, erasure, None)["exchanges"]
    assert first == later | {"sources": [["https://b", f"On {REDACTED}"]], "figures": [{"figure": "12"}]}
    assert second["answer"] == ERASED
    assert (erasure.redact_code("x = 1"), erasure.redact_code("x = '91_500'")) == (
        "x = 1",
        f"{DISABLED}x = '{REDACTED}'",
    )
