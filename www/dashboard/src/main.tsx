import { start } from "./app";

start((request) => fetch(request));
