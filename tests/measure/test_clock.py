from finazsm.measure import clock


def test_a_burst_on_one_repeat_does_not_move_a_round_and_a_cost_in_every_other_does():
    assert clock.typical([102] * 9 + [900], [500] + [100] * 9) == (102, 100)
    assert clock.typical([100, 120] * 5, [100] * 10) == (110, 100)
    assert clock.typical([100, 100, 400], [100] * 3) == (200, 100)
