// A worker that has a store for the length of one request, as it must: its sockets end with the request.

import postgres from "postgres";
import { connect } from "quaystore/postgres";

export default {
  async fetch(request) {
    const { url, driver } = await request.json();
    const sql = driver === "postgres.js" ? postgres(url, { max: 5, fetch_types: false }) : undefined;
    try {
      await using store = await connect(sql ?? url, { listen: false });
      const q = store.queue("q");
      await store.transaction((tx) => q.within(tx).enqueueMany(["for the worker", "for Node"]));
      let ran;
      await q.runOnce((job) => (ran = job.payload));
      return Response.json({ ran });
    } catch (error) {
      return Response.json({ error: error.stack });
    } finally {
      await sql?.end();
    }
  },
};
