export default {
  // Relative links let the page be served from any folder.
  base: "./",
  worker: { format: "es" },
  preview: { host: "127.0.0.1" },
};
