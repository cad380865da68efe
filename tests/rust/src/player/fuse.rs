//! Makes a chosen write fail. Triggers do the failing, so the product runs exactly as it ships.

use super::Player;

impl Player<'_> {
    /// The store's tables, as its engine spells them.
    pub async fn tables(&self) -> Vec<String> {
        let (store, schema) = self.store();
        let sql = match self.database.is_postgres() {
            true => &format!("SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname = '{schema}'"),
            false => "SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 'quaystore_*'",
        };
        store.query(sql, &[]).await.unwrap().iter().map(|row| row.get(0).unwrap()).collect()
    }

    /// Has the `nth` row written from now on fail with "blown in <schema>", or none if `nth` is 0.
    pub async fn set_fuse(&mut self, nth: i64) {
        let (store, schema) = self.store();
        let mut sql = if self.has_fuse { String::new() } else { self.fuse_triggers(schema).await };
        sql += &match self.database.is_postgres() {
            true => format!("SELECT setval('{schema}.fuse', {})", 1_000 - nth),
            false => format!("UPDATE fuse SET n = {nth}"),
        };
        store.execute_batch(&sql).await.unwrap();
        self.has_fuse = true;
    }

    /// SQLite's `FAIL` keeps what the statement has done so far, so only the store's own rollback undoes it.
    async fn fuse_triggers(&self, schema: &str) -> String {
        let (mut sql, action) = match self.database.is_postgres() {
            true => (
                format!(
                    "CREATE SEQUENCE {schema}.fuse; CREATE FUNCTION {schema}.burn() RETURNS trigger LANGUAGE plpgsql AS $$
                     BEGIN IF nextval('{schema}.fuse') = 1000 THEN RAISE 'blown in {schema}'; END IF; RETURN NULL; END $$;"
                ),
                format!("EXECUTE FUNCTION {schema}.burn()"),
            ),
            false => (
                "CREATE TABLE fuse AS SELECT 0 AS n;".to_owned(),
                format!("BEGIN UPDATE fuse SET n = n - 1; SELECT RAISE(FAIL, 'blown in {schema}') FROM fuse WHERE n = 0; END"),
            ),
        };
        for (index, table) in self.tables().await.iter().enumerate() {
            for verb in ["INSERT", "UPDATE", "DELETE"] {
                sql += &format!("CREATE TRIGGER fuse_{verb}_{index} AFTER {verb} ON {table} FOR EACH ROW {action};");
            }
        }
        sql
    }
}
