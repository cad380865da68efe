//! Keeps `core/sql/rendered/` current. `UPDATE_EXPECT=1 cargo test -p quaystore-core --lib` rewrites it.

use expect_test::expect_file;

use super::{SchemaName, Statement, Target};
use crate::schema;

/// A statement, and the module that declares it.
pub(crate) struct Declared {
    pub(crate) module: &'static str,
    pub(crate) statement: &'static Statement,
}

inventory::collect!(Declared);

const SQLITE_ONLY: &str = "ack::ACK_RUN ack::KEEP_RESULT claim::START_RUN dedupe::BURY_EXPIRED dedupe::UPSERT
    dedupe::NEWEST enqueue::LAST_ID lock::HOLDER lock::DELETE_LAPSED lock::TAKE notify::NEWEST notify::READ
    receipt::RECALL receipt::KEEP receipt::DROP_ANSWERED receipt::DROP_GONE stream::ADVANCE_HEAD
    stream::HEAD stream::APPEND tick::ADVANCE tick::ENQUEUE";

const POSTGRES_ONLY: &str = "ack::ACK_AND_KEEP_RESULT claim::CLAIM_AT_ONCE controls::TAKE_TURN controls::TRY_TURN
    dedupe::ENQUEUE_EACH enqueue::INSERT_UNALIKE keys::CHECK_SKIPPED_SOON lock::TAKE_AT_ONCE notify::SEND_WAKES
    operation::NOW rate::TAKE_TURN schema::LOCK_OUT_OTHER_INSTALLERS stream::PUBLISH tick::ADVANCE_AND_ENQUEUE";

fn statements(target: Target<'_>, left_out: &str) -> String {
    let mut entries = Vec::new();
    for Declared { module, statement } in inventory::iter::<Declared> {
        let name = format!("{}::{}", module.rsplit("::").next().unwrap(), statement.name);
        let sql = match target {
            Target::Sqlite => statement.sqlite().to_owned(),
            Target::Postgres(schema) => statement.postgres(schema),
        };
        if !left_out.split_whitespace().any(|other| other == name) {
            entries.push(format!("-- {name}(now, {})\n{sql};\n", statement.params.join(", ")));
        }
    }
    entries.sort();
    entries.dedup();
    entries.join("\n")
}

#[test]
fn the_rendered_files_are_current() {
    let schema = SchemaName::default();
    let postgres = Target::Postgres(&schema);
    expect_file!["../../sql/rendered/sqlite.statements.sql"].assert_eq(&statements(Target::Sqlite, POSTGRES_ONLY));
    expect_file!["../../sql/rendered/postgres.statements.sql"].assert_eq(&statements(postgres, SQLITE_ONLY));
    expect_file!["../../sql/rendered/sqlite.schema.sql"].assert_eq(&schema::script(Target::Sqlite, 0));
    expect_file!["../../sql/rendered/postgres.schema.sql"].assert_eq(&schema::script(postgres, 0));
}
