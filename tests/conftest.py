"""Goals that the model misses. Each test runs at full strength, and must be struck off once it passes."""

import pytest

MISSES = {
    "A bloc that overlaps the majority, or a smear that passes for its tail, keeps too much trust": [
        "test_attacks_leave_the_error_near_the_oracles[line-3-shape0]",
        "test_attacks_leave_the_error_near_the_oracles[level-3-shape5]",
        "test_bad_rows_barely_change_the_covariance[inflate-2]",
        "test_a_bloc_with_no_gap_is_weighed_down_but_hardly_accused",
        "test_a_shelf_of_sources_is_no_honest_tail[12]",
        "test_weak_attacks_pass_and_strong_ones_are_caught[categories]",
        "test_faults_in_a_real_table_do_not_take_honest_rows_with_them[copies]",
    ],
    "Honest sources in long tails are flagged too often, or lose trust": [
        "test_honest_sources_are_flagged_in_no_more_fits_than_alpha[log-normal]",
        "test_real_tables_keep_their_mean[breast_cancer]",
    ],
}


def pytest_collection_modifyitems(items):
    reasons = {name: reason for reason, names in MISSES.items() for name in names}
    for item in items:
        if item.name in reasons:
            item.add_marker(pytest.mark.xfail(reason=reasons[item.name], raises=AssertionError, strict=True))
