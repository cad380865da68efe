//! Keeps the tables in `mod.rs` true.

use std::collections::BTreeSet;

use crate::{
    schema,
    sql::{SchemaName, Target, catalog::Declared},
};

/// The names in the last column of the tables.
fn documented() -> BTreeSet<String> {
    let rows = include_str!("mod.rs").lines().filter(|line| line.starts_with("//! |"));
    let last_cells = rows.filter_map(|row| row.rsplit('|').nth(1));
    last_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(str::to_owned).collect()
}

fn writes_jobs(sql: &str) -> bool {
    let words: Vec<_> = sql.split_whitespace().collect();
    let sql = words.join(" ").replace("\"quaystore\".", "quaystore_");
    ["INSERT INTO", "UPDATE", "DELETE FROM"].iter().any(|verb| sql.contains(&format!("{verb} quaystore_jobs")))
}

fn routines_that_write_jobs(target: Target<'_>) -> Vec<String> {
    let script = schema::script(target, schema::Stored::EMPTY).unwrap().replace("\"quaystore\".", "quaystore_");
    let routines = script.split("\nCREATE ").filter(|routine| writes_jobs(routine));
    let after_prefix = routines.map(|routine| routine.split_once("quaystore_").unwrap().1);
    after_prefix.map(|rest| rest.split(['(', ' ']).next().unwrap().to_owned()).collect()
}

#[test]
fn the_tables_name_everything_that_writes_to_the_jobs_table() {
    let schema = SchemaName::default();
    let mut writers = BTreeSet::new();
    for target in [Target::Sqlite, Target::Postgres(&schema)] {
        writers.extend(routines_that_write_jobs(target));
        for declared in inventory::iter::<Declared> {
            if declared.rendered(target).iter().any(|sql| writes_jobs(sql)) {
                writers.insert(declared.name());
            }
        }
    }
    let documented = documented();
    let mismatched: Vec<_> = writers.symmetric_difference(&documented).collect();
    assert!(mismatched.is_empty(), "the tables in lifecycle/mod.rs and the SQL disagree on {mismatched:?}");
}
