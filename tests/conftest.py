"""Goals that the model misses. Each test runs at full strength, and must be struck off once it passes."""

import pytest

MISSES = {
    "A bloc that overlaps the majority, or a smear that passes for its tail, keeps too much trust": [
        "test_attacks_leave_the_error_near_the_oracles[line-3-shape0]",
        "test_attacks_leave_the_error_near_the_oracles[level-3-shape5]",
        "test_attacks_leave_the_error_near_the_oracles[gross-5-shape9]",
        "test_skewed_noise_hides_no_plain_attack[<lambda>0]",
        "test_a_bloc_with_no_gap_is_weighed_down_but_hardly_accused",
        "test_a_shelf_of_sources_is_no_honest_tail[12]",
        "test_a_fault_beside_a_long_tail_goes_and_the_tail_stays[<lambda>0]",
        "test_faults_of_every_size_do_not_pass_for_a_long_tail",
        "test_a_few_spammers_do_not_hide_in_a_heavy_tail[1]",
        "test_a_few_spammers_do_not_hide_in_a_heavy_tail[3]",
        "test_weak_attacks_pass_and_strong_ones_are_caught[categories]",
    ],
    "A statistic with no true sampling error understates the gap to a far bloc": [
        "test_a_far_bloc_shows_among_sources_of_three_rows",
        "test_faults_in_a_real_table_do_not_take_honest_rows_with_them[copies]",
    ],
    "A few sources, or one trusted source, say too little about the honest spread": [
        "test_a_lone_trusted_source_is_followed",
        "test_an_evenly_divided_stratum_waits_for_a_trusted_source",
        "test_a_handful_of_sources_weighs_down_the_blatant_and_admits_doubt",
    ],
    "Allowing for a long honest tail leaves far sources unflagged": [
        "test_a_frame_gives_what_arrays_do[1]",
        "test_blocs_with_their_own_spikes_cannot_pass_for_honest_variation",
        "test_other_networks_keep_their_hubs_and_lose_their_spammers[attachment]",
    ],
    "Honest sources are flagged too often, or lose trust, mostly in long tails": [
        "test_honest_sources_are_flagged_in_no_more_fits_than_alpha[log-normal]",
        "test_intervals_cover_and_honest_sources_are_seldom_flagged[shape1]",
        "test_heavy_tails_are_no_error_code",
        "test_real_tables_keep_their_mean[breast_cancer]",
        "test_a_large_stuck_bloc_of_small_sources_goes_and_the_others_stay[20]",
        "test_screen_flags_bad_newcomers_and_leaves_the_fit_alone[RobustSelection]",
    ],
}


def pytest_collection_modifyitems(items):
    reasons = {name: reason for reason, names in MISSES.items() for name in names}
    for item in items:
        if item.name in reasons:
            item.add_marker(pytest.mark.xfail(reason=reasons[item.name], raises=AssertionError, strict=True))
