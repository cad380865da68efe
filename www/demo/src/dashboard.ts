// The real dashboard and its real handler, on the shop's store. Its requests never leave the browser.

import { connect } from "quaystore/browser";
import { dashboard } from "quaystore/dashboard";
import { start } from "../../dashboard/src/app";
import { currentDatabase, reloadOnReset } from "./reset";

const handler = connect(currentDatabase()).then((store) =>
  dashboard(store, { basePath: location.pathname, authorize: () => true }),
);

reloadOnReset();
start(async (request) => (await handler)(request));
