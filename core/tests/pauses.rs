//! How long the shells pause between one look, or one send, and the next.

use quaystore_core::{Topic, postgres::UnsentWakes, timing};

#[test]
fn a_file_is_polled_less_often_the_longer_it_has_been_quiet() {
    assert_eq!([0, 250, 450, 750, 60_000].map(timing::poll_interval_ms), [1, 1, 10, 25, 25]);
}

#[test]
fn awaited_jobs_are_asked_about_less_often_the_more_there_are() {
    assert_eq!([1, 64, 164, 10_064].map(timing::between_full_looks_ms), [0, 0, 10, 1_000]);
}

#[test]
fn wakes_that_could_not_be_sent_are_kept_and_tried_ever_more_slowly() {
    let mut wakes = UnsentWakes::default();
    wakes.add([Topic::Schedules]);
    for pause_ms in [25, 50] {
        assert_eq!(wakes.take().unwrap().0, [Topic::Schedules]);
        assert_eq!(wakes.failed(), pause_ms);
    }
    wakes.take();
    wakes.add([Topic::Notifications]);
    assert_eq!(wakes.sent(), 10);
    assert_eq!(wakes.take().unwrap().0, [Topic::Notifications]);
    assert_eq!(wakes.failed(), 25, "a send has landed since");
}
