//! The manual's examples, run in order. A comment in one is a line that it prints.

use crate::support::{Ran, Sandbox};

#[test]
fn the_examples_print_what_they_say() {
    let page = include_str!("../../../docs/cli.md");
    let script: String = page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    let printed = Ran::of(Sandbox::new().program("sh").args(["-ec", &script])).ok();
    let promised: Vec<_> = script.lines().filter_map(|line| line.strip_prefix("# ")).collect();
    assert!(!promised.is_empty());
    let mut lines = printed.lines();
    for line in promised {
        assert!(lines.any(|found| found == line), "{line:?} is not in its place in:\n{printed}");
    }
}
