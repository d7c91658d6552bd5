// Jobs to start from.

import { textOf } from "./jsontext.js";

/** One that `needsEditing` cannot run as it is. */
export const RECIPES = {
  pages: { title: "Map the site", hint: "Every page, with its title and status, as a table.", keys: {} },
  text: {
    title: "Get the text",
    hint: "Pages, PDFs and Office files as Markdown.",
    keys: { extractors: [{ type: "text", format: "markdown" }] },
  },
  fields: {
    title: "Scrape fields",
    hint: "Names, prices and the like, as a CSV table.",
    needsEditing: true,
    keys: {
      extractors: [{ type: "fields", fields: { title: "h1" } }],
      writers: [{ type: "csv", types: ["item"] }, { type: "jsonl" }],
    },
  },
  search: {
    title: "Prepare it for search",
    hint: "Markdown, chunks to embed, and a full-text index.",
    keys: {
      extractors: [{ type: "text", format: "markdown" }, { type: "chunks" }],
      writers: [{ type: "jsonl" }, { type: "index", types: ["chunk"] }],
    },
  },
  links: {
    title: "Find broken links",
    hint: "Tests each link, off-site too, and notes those that have moved.",
    keys: { check_links: { warnings: true } },
  },
  archive: {
    title: "Archive it",
    hint: "A web archive to replay, and a copy that opens from disk.",
    keys: { writers: [{ type: "warc" }, { type: "mirror" }, { type: "jsonl" }] },
  },
};

function nameFor(url) {
  const host = url
    .replace(/^\w+:\/\//, "")
    .split(/[/?#]/)[0]
    .split("@")
    .at(-1)
    .replace(/:\d+$/, "");
  return (
    host
      .replace(/[^a-z0-9.]+/gi, "-")
      .replace(/^[.-]+|[.-]+$/g, "")
      .slice(0, 60) || "site"
  );
}

export function jobText({ url, recipe }) {
  const start = url.trim() || "https://example.org/";
  return textOf({ name: nameFor(start), start_urls: [start], ...RECIPES[recipe].keys });
}
