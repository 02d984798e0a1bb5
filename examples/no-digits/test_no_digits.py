from no_digits import NoDigits

from harness_ext.testing import check_modifier


def test_conforms():
    check_modifier(NoDigits())
