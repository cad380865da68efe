//! The door for plain SQL: insertable views on SQLite and functions on Postgres.
//!
//! They need no extension, so the checks that Rust makes on names and payloads are made again here
//! in SQL. What they then do is built from the same pieces as the API's own statements.

mod postgres;
mod sqlite;

pub(crate) const ROUTINES: [&str; 2] = [sqlite::ROUTINES, postgres::ROUTINES];

/// SQL for the characters that Unicode calls white space, which alone make a name blank.
macro_rules! white_space {
    () => {
        "{sqlite char(9, 10, 11, 12, 13, 32, 133, 160, 5760, 8192, 8193, 8194, 8195, 8196, 8197, 8198, 8199, 8200,
                      8201, 8202, 8232, 8233, 8239, 8287, 12288)}
         {postgres '\\u0009-\\u000D\\u0020\\u0085\\u00A0\\u1680\\u2000-\\u200A\\u2028\\u2029\\u202F\\u205F\\u3000'}"
    };
}

use white_space;
