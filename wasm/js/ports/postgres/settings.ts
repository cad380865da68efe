import type { Settings } from "../../runtime/store-state.js";

/** The checked options of a store on Postgres, and the core's constants for it. */
export interface PostgresSettings extends Settings {
  schema: string;
  migrate: boolean;
  transactionPooler: boolean;
  pgEnvironment: boolean;
  connectTimeout: number;
  cleanUpWithin: number;
  spareAfter: number;
  pingEvery: number;
  answerWithin: number;
  pollWithoutListen: number;
  notifyBacklog: number;
  commit: string;
  rollback: string;
}
