//! Every declared statement, for the tests that look at all of them.
//!
//! `UPDATE_EXPECT=1 cargo test -p quaystore-core --lib` rewrites `core/sql/rendered/`.

use expect_test::expect_file;

use super::{Locked, SchemaName, Statement, Target, fragments::FRAGMENTS};
use crate::schema::{self, Stored};

/// A statement, and the module that declares it.
pub(crate) struct Declared {
    pub(crate) module: &'static str,
    pub(crate) statement: &'static Statement,
}

inventory::collect!(Declared);

impl Declared {
    /// Such as `ack::ACK`.
    pub(crate) fn name(&self) -> String {
        format!("{}::{}", self.module.rsplit("::").next().unwrap(), self.statement.name)
    }

    /// Every form in which `target` gets the statement. There is none if it is for the other engine.
    pub(crate) fn rendered(&self, target: Target<'_>) -> Vec<String> {
        let statement = self.statement;
        let mut forms = Vec::new();
        for has_additions in [true, false] {
            match target {
                Target::Sqlite if statement.text.sqlite.is_some() => {
                    forms.push(statement.for_sqlite(has_additions).unwrap().to_owned());
                }
                Target::Postgres(schema) if statement.text.postgres.is_some() => {
                    forms.push(statement.for_postgres(schema, Locked::Skip, has_additions).unwrap());
                    forms.push(statement.for_postgres(schema, Locked::Wait, has_additions).unwrap());
                }
                _ => {}
            }
        }
        forms.sort();
        forms.dedup();
        forms
    }
}

fn statements(target: Target<'_>) -> String {
    let mut entries = Vec::new();
    for declared in inventory::iter::<Declared> {
        let params = [&["now"], declared.statement.params].concat().join(", ");
        for sql in declared.rendered(target) {
            entries.push(format!("-- {}({params})\n{sql};\n", declared.name()));
        }
    }
    entries.sort();
    entries.join("\n")
}

#[test]
fn the_rendered_files_are_current() {
    let schema = SchemaName::default();
    let postgres = Target::Postgres(&schema);
    expect_file!["../../sql/rendered/sqlite.statements.sql"].assert_eq(&statements(Target::Sqlite));
    expect_file!["../../sql/rendered/postgres.statements.sql"].assert_eq(&statements(postgres));
    expect_file!["../../sql/rendered/sqlite.schema.sql"]
        .assert_eq(&schema::script(Target::Sqlite, Stored::EMPTY).unwrap());
    expect_file!["../../sql/rendered/postgres.schema.sql"].assert_eq(&schema::script(postgres, Stored::EMPTY).unwrap());
}

/// Each fragment is one more thing that a reader must look up.
#[test]
fn there_are_few_fragments() {
    let count = FRAGMENTS.lines().filter(|line| line.starts_with("-- fragment ")).count();
    assert!((1..=45).contains(&count), "there are {count} fragments; write the SQL out where it is used");
}
