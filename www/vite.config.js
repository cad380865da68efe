import { fileURLToPath } from "node:url";

const here = (file) => fileURLToPath(new URL(file, import.meta.url));

export default {
  root: here("demo"),
  // Relative links let the page be served from any folder.
  base: "./",
  build: {
    outDir: here("dist"),
    emptyOutDir: true,
    // The styles use `light-dark()`, which these have.
    cssTarget: ["chrome123", "firefox121", "safari17.5"],
    rollupOptions: { input: [here("demo/index.html"), here("demo/dashboard.html")] },
  },
  worker: { format: "es" },
  preview: { host: "127.0.0.1" },
};
