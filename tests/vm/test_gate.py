import pytest

from outgrow.errors import OutgrowError
from outgrow.vm.gate import Gate


@pytest.mark.parametrize(
    ("answer", "reached", "questions", "remembered"),
    [("once", True, 2, False), ("chat", True, 1, False), ("always", True, 1, True), ("no", False, 1, False)],
)
def test_an_answer_lasts_as_long_as_it_says(home, answer, reached, questions, remembered):
    asked = []
    gate = Gate([], lambda host: asked.append(host) or answer)
    assert [gate.may_reach("wttr.example") for _ in range(2)] == [reached] * 2
    assert asked == ["wttr.example"] * questions
    assert Gate([], lambda host: "no").may_reach("wttr.example") == remembered


def test_allowing_a_host_allows_no_other(home):
    gate = Gate(["WTTR.example."], lambda host: "no")
    assert gate.may_reach("wttr.example")
    assert not gate.may_reach("sub.wttr.example")


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "::1", "192.168.1.1", "10.0.2.2", "fe80::1"])
def test_no_answer_opens_the_host_or_its_lan(home, host):
    assert not Gate([], lambda host: "always").may_reach(host)
    with pytest.raises(OutgrowError, match="never reaches"):
        Gate([host], lambda host: "always")


def test_revoking_a_host_reaches_a_session_that_is_open(guest, vm):
    gate = Gate([], lambda host: "no")
    assert vm("hosts", "--allow", "b.example", "--allow", "A.example").stdout == "a.example\nb.example\n"
    assert gate.may_reach("a.example")
    assert vm("hosts", "--revoke", "a.example").stdout == "b.example\n"
    assert not gate.may_reach("a.example")
    with pytest.raises(OutgrowError, match="not among"):
        vm("hosts", "--revoke", "a.example")
    with pytest.raises(OutgrowError, match="not a host"):
        vm("hosts", "--allow", "*")
