import random
import string
from datetime import date

import pytest

from agents.conversation import opened
from agents.erasure import EDITED, ERASED, Erasure, erase, fingerprints, masked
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


def test_an_edit_marks_the_old_answer_and_erases_one_that_repeats_what_went():
    later = exchange(2, "and?") | {"findings": "for hunter2", "code": "x"}
    conversation = {"exchanges": [exchange(1, "Q3 hunter2"), later], "code": "hunter2"}
    erased = erase(conversation, Erasure({"hunter2"}, old="Q3 hunter2", new="Q4", turn=1), None)
    first, second = erased["exchanges"]
    assert (first["asked"], first["answer"]) == (exchange(1, "Q4")["asked"], f"({EDITED})\nAnswer 1")
    assert second["answer"] == ERASED
    assert "hunter2" not in str(erased)
