// The SQL that makes a chosen write fail. Triggers do the failing, so the product runs exactly as it ships.

export const SQLITE_FUSE = {
  tables: "SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 'quaystore_*'",
  create: "CREATE TABLE fuse AS SELECT 0 AS n;",
  burn: "BEGIN UPDATE fuse SET n = n - 1; SELECT RAISE(FAIL, 'blown') FROM fuse WHERE n = 0; END",
  set: "UPDATE fuse SET n = $1",
  left: "SELECT n FROM fuse",
};

/** It counts in a sequence, which no rollback sets back. */
export const postgresFuse = (schema) => ({
  tables: `SELECT schemaname || '.' || tablename AS name FROM pg_tables WHERE schemaname = '${schema}'`,
  create: `CREATE SEQUENCE ${schema}.fuse; CREATE FUNCTION ${schema}.burn() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN IF nextval('${schema}.fuse') = 1000 THEN RAISE 'blown'; END IF; RETURN NULL; END $$;`,
  burn: `EXECUTE FUNCTION ${schema}.burn()`,
  set: `SELECT setval('${schema}.fuse', 1000 - $1)`,
  left: `SELECT 1000 - last_value AS n FROM ${schema}.fuse`,
});
